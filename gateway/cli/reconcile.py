"""`signoff reconcile`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from gateway.cli import common, connecting
from gateway.cli.common import AsJson, ConfigPath
from gateway.cli.findings import MOST_LISTED, finding_as_json, print_findings
from gateway.core import Gateway
from gateway.reconciler import coverage, findings, rounds
from gateway.reconciler.findings import StoredFinding

app = typer.Typer()


@dataclass(frozen=True)
class _Round:
    unchecked: list[str]  # What could not be checked this time.
    unseen: dict[str, list[str]]  # By action, what can never be seen from outside.
    unresolved: list[StoredFinding]


@app.command()
def reconcile(
    whole: Annotated[bool, typer.Option("--all", help="All stored history, and not only what is new.")] = False,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Look for fail-opens now. Exits with 1 if one is unresolved, or something could not be checked."""

    async def run(gateway: Gateway) -> _Round:
        unchecked = await rounds.catch_up(gateway, seconds=None, whole=whole)
        unseen = await gateway.store.read(lambda tx: {name: coverage.unseen(tx, name) for name in tx.config.actions})
        unresolved = await gateway.store.read(findings.newest, most=MOST_LISTED)
        return _Round(unchecked=unchecked, unseen=unseen, unresolved=unresolved)

    result = connecting.with_gateway(config, run)
    if as_json:
        listed = [finding_as_json(each) for each in result.unresolved]
        common.print_json({"findings": listed, "unchecked": result.unchecked, "unseen": result.unseen})
    else:
        print_findings(result.unresolved)
        for name, gaps in result.unseen.items():
            for gap in gaps:
                common.say(f"{name}: not seen from outside: {gap}")
        for gap in result.unchecked:
            common.say(f"signoff: {gap}", err=True)
    if result.unresolved or result.unchecked:
        raise typer.Exit(common.REFUSED)
