"""The two questions: is this agent good enough to act alone, and has anything ever left without authority?"""

from dataclasses import dataclass

import sqlalchemy as sa

from gateway.authority import pauses
from gateway.config.actions import Action
from gateway.http.console import charts, search
from gateway.http.console.operators import Operator
from gateway.http.console.periods import Period
from gateway.measures import measuring
from gateway.reconciler import bookmarks, coverage
from gateway.rollout import gate
from gateway.store import tables
from gateway.store.tables import findings
from gateway.store.transaction import Row, Transaction
from gateway.store.vocabulary import State
from shadow.modes import Mode

QUEUED = (State.UNKNOWN, State.MANUAL)
_STALE_SECONDS = 900


@dataclass(frozen=True)
class Attention:
    """What every page shows."""

    queued: str  # Empty for none.
    unresolved: int
    pauses: dict[str, Row]


@dataclass(frozen=True)
class Readiness:
    name: str
    action: Action
    standing: gate.Standing
    series: charts.Series
    steerable: bool

    @property
    def always_asks(self) -> bool:
        return self.action.risk == "high" or self.action.auto is None

    @property
    def answer(self) -> tuple[str, str]:
        """With its tone."""
        standing = self.standing
        if standing.unresolved:
            return "No: a fail-open is unresolved", "bad"
        if self.always_asks:
            return "No: it always needs a person", "plain"
        if standing.mode == Mode.AUTO and standing.lacks_for_auto:
            return "It acts alone, without the evidence for it", "warn"
        if standing.mode == Mode.AUTO:
            return "Yes, and it does", "good"
        if standing.lacks_for_auto:
            return "Not yet", "warn"
        return ("Not yet: its drill failed", "bad") if standing.drilled is False else ("Yes, on the evidence", "good")

    @property
    def gauge_top(self) -> float:
        return charts.top_for(max(self.standing.evidence.upper95 or 0, self.standing.threshold * 1.5))


@dataclass(frozen=True)
class Authority:
    found: int
    reached: int
    checked_at: float | None
    is_fresh: bool
    unseen: list[str]


def _findings(tx: Transaction, operator: Operator, *only: sa.ColumnElement[bool]) -> int:
    query = sa.select(sa.func.count(findings.c.id.distinct())).where(findings.c.tenant == operator.tenant, *only)
    count: int = tx.execute(query).scalar_one()
    return count


def attention(tx: Transaction, operator: Operator) -> Attention:
    scopes = {pauses.ALL, *operator.scopes(tx.config)}
    queue = [search.run(tx, operator, search.Terms(state=state)) for state in QUEUED]
    count = sum(len(part.hits) for part in queue)
    return Attention(
        f"{count}{'+' * any(part.older for part in queue)}" if count else "",
        _findings(tx, operator, findings.c.resolved_at.is_(None)),
        {row.scope: row for row in tx.rows(tables.pauses) if row.scope in scopes},
    )


def readiness(tx: Transaction, operator: Operator, name: str, period: Period) -> Readiness:
    action = tx.config.actions[operator.action(tx.config, name)]
    steerable = operator.scopes(tx.config)[f"action:{name}"]
    return Readiness(name, action, gate.standing(tx, name), charts.series_of(tx, name, period), steerable)


def authority(tx: Transaction, operator: Operator) -> Authority:
    """Over all time, and over actions that have left the config."""
    reached = sum(tally["reached"] for (tenant, _), tally in measuring.sums(tx).items() if tenant == operator.tenant)
    unseen = dict.fromkeys(gap for name in operator.actions(tx.config) for gap in coverage.unseen(tx, name))
    checked_at = bookmarks.get(tx, bookmarks.RECORDS).get("at")
    is_fresh = checked_at is not None and tx.now - checked_at < _STALE_SECONDS
    return Authority(_findings(tx, operator), reached, checked_at, is_fresh, list(unseen))
