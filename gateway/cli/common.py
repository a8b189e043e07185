"""The options and the ways of printing that commands share."""

import getpass
import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, NoReturn

import typer

REFUSED, WRONG_CALL = 1, 2

ConfigPath = Annotated[
    Path | None, typer.Option("--config", help="Else SIGNOFF_CONFIG, else ./signoff.toml.", show_default=False)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def group(name: str, help: str) -> typer.Typer:
    return typer.Typer(name=name, help=help, no_args_is_help=True, rich_markup_mode=None)


def config_path(given: Path | None) -> Path:
    return given or Path(os.environ.get("SIGNOFF_CONFIG") or "signoff.toml")


def actor() -> str:
    """Whoever runs a command can read the config and the database, and is an operator by that."""
    try:
        return f"operator:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"operator:{os.getuid()}"


def as_text(value: object) -> str:
    """One line for a terminal: escape sequences and direction marks in users' text are spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value))


def say(text: str = "", err: bool = False) -> None:
    typer.echo("\n".join(map(as_text, text.split("\n"))), err=err)


def fail(message: str, status: int = REFUSED) -> NoReturn:
    say(f"signoff: {message}", err=True)
    raise SystemExit(status)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, default=str))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [list(headings), *([as_text("" if cell is None else cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def when(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
