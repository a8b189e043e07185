"""The report, as the command and the API give it."""

from datetime import date
from typing import Any

from gateway.authority import modes
from gateway.config.root import Config
from gateway.measures import measuring, what_if
from gateway.reconciler import coverage, findings
from gateway.store.transaction import DAY, Transaction


def report(
    tx: Transaction,
    names: list[str],
    first: date | None,
    last: date | None,
    by_day: bool = False,
    other: Config | None = None,
) -> dict[str, Any]:
    """`other` is a config to replay the period under."""
    measures = measuring.measures(tx, None, first, last)
    actions: dict[str, dict[str, Any]] = {
        name: {"tenant": tx.config.actions[name].tenant, "mode": modes.in_force(tx, name)}
        | measures[name].as_json()
        | {"unresolved_fail_opens": findings.unresolved(tx, name), "unseen": coverage.unseen(tx, name)}
        for name in names
    }
    start = max(first or date.min, measuring.first_day(tx))
    end = min(last or date.max, measuring.today(tx))
    for name in names if by_day else ():
        days = measuring.daily(tx, name, start, end)
        actions[name]["days"] = {day.isoformat(): found.as_json() for day, found in days}
    if other:
        period = (measuring.start_of(start), measuring.start_of(end) + DAY)
        replays = what_if.replay(tx, other, [name for name in names if name in other.actions], *period)
        for name in names:
            actions[name]["what_if"] = replays[name].as_json() if name in replays else None
    return {"since": first and first.isoformat(), "until": last and last.isoformat(), "actions": actions}
