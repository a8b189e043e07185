"""`signoff mode` and `mode show`, which only reads the database. `mode set` is in promoting.py."""

from typing import Annotated

import typer

from gateway.authority import pauses
from gateway.cli import common, opening
from gateway.cli.common import AsJson, ConfigPath
from gateway.rollout import gate
from gateway.rollout.gate import Assessment
from shadow.measures import percent
from shadow.modes import Mode

app = common.group("mode", "Show and change each action's rollout mode.")


def _row(name: str, assessment: Assessment) -> tuple[str, ...]:
    evidence = assessment.evidence
    return (
        name,
        assessment.mode,
        f"{evidence.count} of {evidence.of}",
        percent(evidence.upper95),
        percent(assessment.threshold),
        {True: "passed", False: "not passed", None: "not played"}[assessment.drill_passed],
    )


@app.command()
def show(
    action: Annotated[str | None, typer.Argument()] = None, config: ConfigPath = None, as_json: AsJson = False
) -> None:
    """Show the modes in force, their evidence, and what is paused. For one action, also what it lacks."""
    with opening.open_store(config) as store, store.reading() as tx:
        names = [opening.known("action", action, tx.config.actions)] if action else tx.config.actions
        assessed, paused = {name: gate.assess(tx, name) for name in names}, pauses.paused(tx)
    if as_json:
        common.print_json({"actions": {name: each.as_json() for name, each in assessed.items()}, "paused": paused})
        return
    headings = ("action", "mode", "wrong", "at most", "threshold", "drill")
    common.print_table(headings, [_row(*entry) for entry in assessed.items()])
    for name, assessment in assessed.items():
        if assessment.note:
            common.say(f"{name}: {assessment.note}")
        if action:
            for obstacle in assessment.obstacles(Mode.AUTO):
                common.say(f"before {Mode.AUTO}: {obstacle}")
    for scope, reason in paused.items():
        common.say(f"paused: {scope} {reason}")
