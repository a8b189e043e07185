"""What commands share. Heavy imports stay inside functions throughout this package, so that `--help` is instant."""

import contextlib
import getpass
import json
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, TypeVar

import typer

if TYPE_CHECKING:
    from gateway.config.root import Config
    from gateway.core import Gateway
    from gateway.store.store import Store

T = TypeVar("T")

REFUSED, WRONG_CALL = 1, 2

ConfigPath = Annotated[
    Path | None, typer.Option("--config", help="Else SIGNOFF_CONFIG, else ./signoff.toml.", show_default=False)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def group(help: str) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None)


def config_path(given: Path | None) -> Path:
    return given or Path(os.environ.get("SIGNOFF_CONFIG") or "signoff.toml")


def load_config(given: Path | None) -> "Config":
    from gateway.config.loading import load

    return load(config_path(given))


@contextlib.contextmanager
def open_store(given: Path | None) -> Iterator["Store"]:
    config = load_config(given)

    from gateway.operations import rotation
    from gateway.store.store import Store

    with contextlib.closing(Store(config)) as store, rotation.guarded(store):
        yield store


def with_gateway(given: Path | None, work: Callable[["Gateway"], Awaitable[T]]) -> T:
    import asyncio

    from gateway.core import Gateway

    async def run(store: "Store") -> T:
        async with contextlib.aclosing(Gateway(store)) as gateway:
            return await work(gateway)

    with open_store(given) as store:
        return asyncio.run(run(store))


def actor() -> str:
    """Whoever runs a command can read the config and the database, and is an operator by that."""
    try:
        return f"operator:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"operator:{os.getuid()}"


def known(what: str, name: str, names: Sequence[str] | set[str] | dict[str, T]) -> str:
    from gateway.config.references import suggestion

    if name not in names:
        fail(f'there is no {what} "{name}"; {suggestion(name, names)}', WRONG_CALL)
    return name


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
