"""`signoff report` and `disagreements`."""

import contextlib
import re
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.authority import lifecycle
from gateway.cli import common, connecting, opening
from gateway.cli.common import AsJson, ConfigPath
from gateway.config.root import Config
from gateway.core import Gateway
from gateway.measures import disagreements
from gateway.reconciler import rounds
from gateway.rollout import reporting
from shadow.measures import RATES, percent

app = typer.Typer()

Tenant = Annotated[str | None, typer.Option(help="Only this tenant.")]
Action = Annotated[str | None, typer.Option(help="Only this action.")]
_BASES = {
    "false_action": "judged that ran unasked, or would have",
    "fail_open": "that reached the world",
    "duplicate_block": "proposals",
    "human_review": "requests",
    "approval_rejection": "decided",
    "policy_deny": "proposals",
    "missing_field": "proposals",
}


def _day(text: str | None, option: str) -> date | None:
    if text is None:
        return None
    if re.fullmatch("[1-9][0-9]{0,3}d", text):
        return datetime.now(UTC).date() - timedelta(int(text[:-1]) - 1)
    with contextlib.suppress(ValueError):
        return date.fromisoformat(text)
    raise typer.BadParameter("must be a date such as 2027-01-31, or the last days such as 30d", param_hint=option)


def _chosen(config: Config, tenant: str | None, action: str | None) -> list[str]:
    if tenant is not None:
        opening.known("tenant", tenant, config.tenants)
    names = [name for name, each in config.actions.items() if tenant in (None, each.tenant)]
    return names if action is None else [opening.known("action", action, names)]


@app.command()
def report(
    since: Annotated[str | None, typer.Option(help="The first UTC day, or the last days such as 30d.")] = None,
    until: Annotated[str | None, typer.Option(help="The last UTC day.")] = None,
    tenant: Tenant = None,
    action: Action = None,
    daily: Annotated[bool, typer.Option("--daily", help="Each day of the period too.")] = False,
    other: Annotated[Path | None, typer.Option("--with", help="Replay the period under this config's limits.")] = None,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Show the rollout measures, after a round of the reconciler."""
    first, last = _day(since, "--since"), _day(until, "--until")
    if first and last and first > last:
        raise typer.BadParameter("--since is after --until")
    replayed = opening.load_config(other) if other else None

    async def gather(gateway: Gateway) -> dict[str, Any]:

        names = _chosen(gateway.config, tenant, action)
        unchecked = await rounds.catch_up(gateway)
        found = await gateway.store.read(reporting.report, names, first, last, daily, replayed)
        return found | {"unchecked": unchecked}

    found = connecting.with_gateway(config, gather)
    if as_json:
        common.print_json(found)
        return
    common.say(f"From {first or 'the start'} to {last or 'today'}")
    for name, measures in found["actions"].items():
        _print_action(name, measures)
    for gap in found["unchecked"]:
        common.say(f"signoff: {gap}", err=True)


def _share(measure: dict[str, Any]) -> str:
    return f"{measure['count']} of {measure['of']}"


def _bound(measure: dict[str, Any]) -> str:
    return f"; at most {percent(measure['upper95'])} (95%)" if measure.get("upper95") else ""


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "over a week"
    size, unit = next(each for each in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")) if max(seconds, 1) >= each[0])
    return f"{round(seconds / size, 1):g} {unit}"


def _print_action(name: str, found: dict[str, Any]) -> None:
    common.say(f"\n{name} (tenant {found['tenant']}) is in {found['mode']}")
    rows = [
        (f"  {key.replace('_', ' ')}", percent(m["rate"]), f"{_share(m)} {_BASES[key]}{_bound(m)}")
        for key, m in ((key, found[key]) for key in RATES)
    ]
    reviews, wait = found["reviews_answered"], found["time_to_decision"]
    rows.append(("  reviews answered", percent(reviews["rate"]), f"{_share(reviews)} drawn"))
    half, most = _duration(wait["median_within_seconds"]), _duration(wait["p90_within_seconds"])
    spread = f"mean of {wait['count']}; half within {half}, nine in ten within {most}"
    rows.append(
        ("  time to decision", *((_duration(wait["mean_seconds"]), spread) if wait["count"] else ("no data", "")))
    )
    rows.append(("  complaints", str(found["complaints"]), "about requests that are no sample"))
    common.print_table(rows[0], rows[1:])
    if found["unresolved_fail_opens"]:
        common.say(f"  Unresolved fail-opens: {found['unresolved_fail_opens']}. See `signoff findings list`.")
    for gap in found["unseen"]:
        common.say(f"  Not seen from outside: {gap}.")
    if "what_if" in found:
        _print_replay(found["what_if"])
    if "days" in found:
        days = [(f"  {day}", *(_share(each[key]) for key in RATES)) for day, each in found["days"].items()]
        common.print_table(("  day", *(key.replace("_", " ") for key in RATES)), days)


def _print_replay(replay: dict[str, Any] | None) -> None:
    if replay is None:
        common.say("  The other config does not have this action.")
        return
    unasked, refused = replay["unasked"], replay["refused"]
    common.say(
        f"  With the other config, {_share(unasked)} requests would have run unasked "
        f"({replay['unasked_as_it_was']['count']} under the limits of their day).\n"
        f"  People judged {refused['of']} of those, and refused {refused['count']}: "
        f"{percent(refused['rate'])}{_bound(refused)}."
    )


@app.command("disagreements")
def list_disagreements(
    request_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    tenant: Tenant = None,
    action: Action = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Show what people called wrong, newest first: the agent's version (-) and theirs (+)."""

    with opening.open_store(config) as store, store.reading() as tx:
        _chosen(tx.config, tenant, action)
        if request_id is None:
            found = disagreements.newest(tx, tenant, action, limit)
        else:
            found = list(filter(None, [disagreements.of(tx, lifecycle.find(tx, request_id, tenant))]))
    if as_json:
        common.print_json({"disagreements": [asdict(each) | {"at": common.when(each.at)} for each in found]})
        return
    for each in found:
        limits = "inside" if each.would_run else "outside"
        common.say(f"{each.request_id}  {each.action}  {common.when(each.at)}  {limits} the limits")
        judge = (
            "a person's own answer in the Sent folder"
            if each.judge == lifecycle.SYSTEM
            else f"{each.judge} ({each.kind})"
        )
        common.say(f"judged by {judge}: {common.as_text(each.note)}" if each.note else f"judged by {judge}")
        common.say("\n".join(each.diff()) + "\n")
    if not found:
        common.say("no disagreement")
