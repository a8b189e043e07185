"""`signoff mode`."""

from typing import Annotated

import typer

from gateway.cli import common
from gateway.cli.common import AsJson, ConfigPath
from shadow.modes import Mode

app = common.group("Show and change each action's rollout mode.")


@app.command("set")
def set_mode(
    action: str,
    mode: Mode,
    force: Annotated[bool, typer.Option("--force", help="Override the promotion gate. Audited.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why; --force needs one.")] = None,
    config: ConfigPath = None,
) -> None:
    """Change an action's mode."""
    from gateway.rollout import modes

    if force and not (reason or "").strip():
        raise typer.BadParameter("--force needs --reason")
    with common.open_store(config) as store, store.writing() as tx:
        modes.change(tx, common.known("action", action, tx.config.actions), mode, common.actor(), reason, force)
    common.say(f"{action} is in {mode}")


@app.command()
def show(
    action: Annotated[str | None, typer.Argument()] = None, config: ConfigPath = None, as_json: AsJson = False
) -> None:
    """Show the modes in force, and what is paused."""
    from gateway.rollout import modes, pauses

    with common.open_store(config) as store, store.reading() as tx:
        names = [common.known("action", action, tx.config.actions)] if action else tx.config.actions
        in_force, paused = {name: modes.in_force(tx, name) for name in names}, pauses.paused(tx)
    if as_json:
        common.print_json({"actions": {name: {"mode": mode} for name, mode in in_force.items()}, "paused": paused})
        return
    common.print_table(("action", "mode"), list(in_force.items()))
    for scope, reason in paused.items():
        common.say(f"paused: {scope} {reason}")
