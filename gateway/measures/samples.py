"""The sampled judgements that speak for or against an action's autonomy."""

from typing import NamedTuple

import sqlalchemy as sa

from gateway.authority import modes
from gateway.keyring import digest
from gateway.measures.records import JudgementKind
from gateway.store import tables
from gateway.store.records import Limits
from gateway.store.transaction import Transaction
from shadow.gate import WINDOWS
from shadow.measures import Measure

_judgements = tables.judgements.c
_LATEST = (
    sa.select(_judgements.wrong, _judgements.limits)
    .where(_judgements.action == sa.bindparam("action"), _judgements.would_run == sa.true())
    .where(_judgements.at > sa.bindparam("since"), _judgements.kind != JudgementKind.COMPLAINT)
    .order_by(_judgements.at.desc())
    .limit(max(WINDOWS))
)


class Totals(NamedTuple):
    counted: Measure  # The wrong ones among the samples that were judged under limits at least as wide as today's.
    set_aside: int  # How many were judged under other limits, and so prove nothing about today's.


def last_demoted_at(tx: Transaction, action: str) -> float:
    """The time of the last automatic demotion, or 0. Earlier samples no longer count: the agent has since got worse."""
    demotion = tx.row(tables.demotions, action=action)
    return demotion.at if demotion else 0


def add(tx: Transaction, action: str, limits: Limits | None, judged: int, wrong: int) -> None:
    """Adds to the running totals, which let the gate read any length of history in the same time."""
    where = {"action": action, "limits_digest": digest(limits)}
    if row := tx.row(tables.evidence, **where):
        tx.update(tables.evidence, where, judged=row.judged + judged, wrong=row.wrong + wrong)
    elif judged:
        tx.insert(tables.evidence, **where, limits=limits, judged=judged, wrong=wrong)


def totals(tx: Transaction, name: str) -> Totals:
    rows = tx.rows(tables.evidence, action=name)
    usable = [row for row in rows if modes.covers(row.limits, tx.config.actions[name])]
    counted = Measure(count=sum(row.wrong for row in usable), of=sum(row.judged for row in usable))
    return Totals(counted, set_aside=sum(row.judged for row in rows) - counted.of)


def latest(tx: Transaction, name: str, since: float) -> list[bool]:
    """The latest samples that count under today's limits, oldest first, with True for a wrong one."""
    rows = tx.execute(_LATEST, action=name, since=since).all()
    return [row.wrong for row in reversed(rows) if modes.covers(row.limits, tx.config.actions[name])]
