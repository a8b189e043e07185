"""The sampled judgements that speak for or against an action's autonomy."""

import sqlalchemy as sa

from gateway.authority import modes
from gateway.keyring import digest
from gateway.store import tables
from gateway.store.records import Limits
from gateway.store.transaction import Transaction
from shadow.gate import WINDOWS
from shadow.measures import Measure

_judgements = tables.judgements.c
_LATEST = (
    sa.select(_judgements.wrong, _judgements.limits)
    .where(_judgements.action == sa.bindparam("action"), _judgements.would_run == sa.true())
    .where(_judgements.at > sa.bindparam("since"), _judgements.kind != "complaint")
    .order_by(_judgements.at.desc())
    .limit(max(WINDOWS))
)


def starts_at(tx: Transaction, action: str) -> float:
    """What an agent did right before it was demoted says nothing of the agent that was demoted."""
    demotion = tx.row(tables.demotions, action=action)
    return demotion.at if demotion else 0


def add(tx: Transaction, action: str, limits: Limits | None, judged: int, wrong: int) -> None:
    where = {"action": action, "limits_digest": digest(limits)}
    if row := tx.row(tables.evidence, **where):
        tx.update(tables.evidence, where, judged=row.judged + judged, wrong=row.wrong + wrong)
    elif judged:
        tx.insert(tables.evidence, **where, limits=limits, judged=judged, wrong=wrong)


def totals(tx: Transaction, name: str) -> tuple[Measure, int]:
    """What was judged under limits at least as wide as today's, and how many judgements were made under others."""
    rows = tx.rows(tables.evidence, action=name)
    usable = [row for row in rows if modes.covers(row.limits, tx.config.actions[name])]
    counted = Measure(sum(row.wrong for row in usable), sum(row.judged for row in usable))
    return counted, sum(row.judged for row in rows) - counted.of


def latest(tx: Transaction, name: str, since: float) -> list[bool]:
    """Oldest first; True for wrong."""
    rows = tx.execute(_LATEST, action=name, since=since).all()
    return [row.wrong for row in reversed(rows) if modes.covers(row.limits, tx.config.actions[name])]
