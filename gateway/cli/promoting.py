"""`signoff mode set`. A step up first runs the reconciler, which reaches the mailboxes."""

from typing import Annotated

import typer

from gateway.cli import common, connecting, opening
from gateway.cli.common import ConfigPath
from gateway.core import Gateway
from gateway.rollout import promotion
from shadow.modes import Mode

app = typer.Typer()


@app.command("set")
def set_mode(
    action: str,
    mode: Mode,
    force: Annotated[bool, typer.Option("--force", help="Override the promotion gate. Audited.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why; --force needs one.")] = None,
    config: ConfigPath = None,
) -> None:
    """Change an action's mode. Stepping down is free; stepping up goes through the promotion gate."""
    if force and not (reason or "").strip():
        raise typer.BadParameter("--force needs --reason")

    async def change(gateway: Gateway) -> None:
        name = opening.known("action", action, gateway.config.actions)
        await promotion.set_mode(gateway, name, mode, common.actor(), reason=reason, force=force)

    connecting.with_gateway(config, change)
    common.say(f"{action} is in {mode}")
