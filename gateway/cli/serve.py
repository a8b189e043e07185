"""`signoff serve`."""

import logging
import signal
from enum import StrEnum
from typing import Annotated

import typer

from gateway.cli import commands
from gateway.cli.common import ConfigPath, config_path
from gateway.config.roles import ROLES, Role

app = typer.Typer()


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@app.command()
def serve(
    config: ConfigPath = None,
    role: Annotated[list[Role] | None, typer.Option(help="Repeat it for several. All by default.")] = None,
    http: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="In place of server.http. Without the web role only /healthz is served, by default one port "
            "higher for inbound and two for sender.",
        ),
    ] = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="In place of server.metrics, which the web role serves.")
    ] = None,
    log_level: Level = Level.INFO,
) -> None:
    """Migrate the database and run. SIGHUP reloads the config; SIGTERM lets sends in flight finish."""

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reload must not kill the server while its code is loading.

    commands.load("server.starting").run(
        config_path(config),
        roles=[each for each in ROLES if not role or each in role],
        http=http,
        metrics=metrics,
        log_level=logging.getLevelNamesMapping()[log_level.name],
    )
