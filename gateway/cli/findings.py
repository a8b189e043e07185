"""`signoff reconcile` and `findings`."""

from typing import Annotated, Any

import typer

from gateway.authority import pauses
from gateway.cli import common, connecting, opening
from gateway.cli.common import AsJson, ConfigPath
from gateway.core import Gateway
from gateway.reconciler import coverage, findings, rounds
from gateway.store.transaction import Transaction

app = typer.Typer()
group = common.group("findings", "See and resolve the fail-opens that the reconciler has found.")
app.add_typer(group, name="findings")

_MOST_LISTED = 1000


def _listed(tx: Transaction, tenant: str | None = None, resolved_too: bool = False) -> list[dict[str, Any]]:

    rows = findings.newest(tx, tenant, resolved_too, _MOST_LISTED)
    return [
        row._asdict() | {key: common.when(getattr(row, key)) for key in ("found_at", "resolved_at")} for row in rows
    ]


def _print(found: list[dict[str, Any]], *more: str) -> None:
    headings = ("id", "found_at", "action", "request_id", "message_id", "cause", *more)
    if found:
        common.print_table(headings, [[row[key] for key in headings] for row in found])
    else:
        common.say("no unresolved fail-open")


@app.command()
def reconcile(
    whole: Annotated[bool, typer.Option("--all", help="All stored history, and not only what is new.")] = False,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Look for fail-opens now. Exits with 1 if one is unresolved, or something could not be checked."""

    async def run(gateway: Gateway) -> dict[str, Any]:
        unchecked = await rounds.catch_up(gateway, None, whole)
        unseen = await gateway.store.read(lambda tx: {name: coverage.unseen(tx, name) for name in tx.config.actions})
        return {"findings": await gateway.store.read(_listed), "unchecked": unchecked, "unseen": unseen}

    found = connecting.with_gateway(config, run)
    if as_json:
        common.print_json(found)
    else:
        _print(found["findings"])
        for name, gaps in found["unseen"].items():
            for gap in gaps:
                common.say(f"{name}: not seen from outside: {gap}")
        for gap in found["unchecked"]:
            common.say(f"signoff: {gap}", err=True)
    if found["findings"] or found["unchecked"]:
        raise typer.Exit(common.REFUSED)


@group.command("list")
def list_findings(
    resolved_too: Annotated[bool, typer.Option("--all", help="The resolved ones too.")] = False,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant.")] = None,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """List the unresolved ones, newest first."""
    with opening.open_store(config) as store, store.reading() as tx:
        found = _listed(tx, tenant and opening.known("tenant", tenant, tx.config.tenants), resolved_too)
    if as_json:
        common.print_json({"findings": found})
    else:
        _print(found, *(("resolved_by", "resolution") if resolved_too else ()))


@group.command()
def resolve(
    finding_ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    reason: Annotated[str, typer.Option(help="What happened and what was done, for the audit log.")],
    config: ConfigPath = None,
) -> None:
    """Close findings. They stay in the count, and their action stays paused until it is resumed."""

    with opening.open_store(config) as store, store.writing() as tx:
        actions = {name for key in set(finding_ids) for name in findings.resolve(tx, key, common.actor(), reason)}
        paused = pauses.paused(tx)
    common.say(f"resolved: {', '.join(finding_ids)}")
    for name in sorted(name for name in actions if f"action:{name}" in paused):
        common.say(f"{name} is still paused: signoff resume --action {name}")
