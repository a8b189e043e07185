"""`signoff mode`."""

from typing import Annotated

import typer

from gateway.authority import pauses
from gateway.cli import common, connecting, opening
from gateway.cli.common import AsJson, ConfigPath
from gateway.core import Gateway
from gateway.rollout import gate, promotion
from gateway.rollout.gate import Standing
from shadow.measures import percent
from shadow.modes import Mode

app = common.group("mode", "Show and change each action's rollout mode.")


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
        await promotion.set_mode(gateway, name, mode, common.actor(), reason, force)

    connecting.with_gateway(config, change)
    common.say(f"{action} is in {mode}")


def _row(name: str, standing: Standing) -> tuple[str, ...]:
    wrong = standing.evidence
    evidence = (f"{wrong.count} of {wrong.of}", percent(wrong.upper95), percent(standing.threshold))
    return name, standing.mode, *evidence, {True: "passed", False: "not passed", None: "not played"}[standing.drilled]


@app.command()
def show(
    action: Annotated[str | None, typer.Argument()] = None, config: ConfigPath = None, as_json: AsJson = False
) -> None:
    """Show the modes in force, their evidence, and what is paused. For one action, also what it lacks."""

    with opening.open_store(config) as store, store.reading() as tx:
        names = [opening.known("action", action, tx.config.actions)] if action else tx.config.actions
        standings, paused = {name: gate.standing(tx, name) for name in names}, pauses.paused(tx)
    if as_json:
        common.print_json({"actions": {name: each.as_json() for name, each in standings.items()}, "paused": paused})
        return
    headings = ("action", "mode", "wrong", "at most", "threshold", "drill")
    common.print_table(headings, [_row(*entry) for entry in standings.items()])
    for name, standing in standings.items():
        if standing.note:
            common.say(f"{name}: {standing.note}")
        for lack in standing.lacking(Mode.AUTO) if action else ():
            common.say(f"before {Mode.AUTO}: {lack}")
    for scope, reason in paused.items():
        common.say(f"paused: {scope} {reason}")
