"""The `signoff` command."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from gateway.cli import (
    audit,
    console,
    doctor,
    drill,
    enrol,
    explain,
    init,
    keys,
    mcp,
    modes,
    oauth,
    passkeys,
    pauses,
    recovery,
    report,
    requests,
    serving,
    setup,
    workflows,
)
from gateway.cli.common import REFUSED, WRONG_CALL, ConfigPath, fail
from gateway.cli.contents import InSections
from gateway.cli.demo import command as demo

app = typer.Typer(
    help="An email approval gateway: software proposes, a person approves, the action runs once.",
    cls=InSections,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (demo, init, doctor, oauth, enrol, passkeys, mcp, workflows, explain, report, drill, console, recovery):
    app.add_typer(module.app)
app.command()(setup.check)
app.command()(serving.serve)
app.command()(setup.actions)
app.add_typer(keys.app, name="key")
app.add_typer(modes.app, name="mode")
app.command()(pauses.pause)
app.command()(pauses.resume)
app.add_typer(requests.app, name="requests")
app.add_typer(audit.app, name="audit")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"signoff {version('signoff')}")
        raise typer.Exit


@app.callback()
def options(
    config: ConfigPath = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if config:
        os.environ["SIGNOFF_CONFIG"] = str(config)


def _is_text(word: str) -> bool:
    """Python keeps the bytes that it cannot decode as lone surrogates. A file's name may have them."""
    return not any("\ud800" <= character <= "\udfff" for character in word) or os.path.lexists(word)


def main() -> None:
    # Imports make many objects and no garbage. Searching them, also at exit, took a quarter of a command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for word in sys.argv[1:]:
        if not _is_text(word):
            fail(f'"{word}" is not {sys.getfilesystemencoding()} text; check the terminal\'s encoding', WRONG_CALL)
    try:
        app()
    except Exception as error:
        from sqlalchemy.exc import DBAPIError

        from gateway.config.values import ConfigError
        from gateway.refusals import Refusal

        if isinstance(error, DBAPIError):
            fail(f"the database (server.database) cannot be used: {str(error.orig).strip()}")
        if isinstance(error, OSError) and error.strerror:
            fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
        if isinstance(error, ConfigError | Refusal | OSError):
            fail(str(error), WRONG_CALL if isinstance(error, ConfigError) else REFUSED)
        raise


if __name__ == "__main__":
    main()
