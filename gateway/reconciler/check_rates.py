"""The reconciler's own count of unasked runs, against the limits per hour and per day.

It counts executions, and never reads the table of uses that the guard keeps.
"""

import bisect
import itertools
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import sqlalchemy as sa

from gateway.store import tables
from gateway.store.records import Limits
from gateway.store.transaction import DAY, Row, Transaction

_executions, _requests, _versions = tables.executions.c, tables.requests.c, tables.versions.c


class Paces:
    """For one batch of runs, which started from `first` to `last`. What they share is read once."""

    def __init__(self, tx: Transaction, first: float, last: float) -> None:
        self._tx, self._first, self._last = tx, first, last
        self._series: dict[tuple[str, int, str | None], tuple[list[float], list[Fraction]]] = {}

    def fault(self, action: str, run: Row, limits: Limits) -> str | None:
        """`limits` are those in force when the run started."""
        for key, seconds, field, most in _ceilings(limits):
            if (action, seconds, field) not in self._series:
                self._series[action, seconds, field] = self._read(action, seconds, field)
            times, totals = self._series[action, seconds, field]
            start, end = (bisect.bisect_right(times, at) for at in (run.started_at - seconds, run.started_at))
            if totals[end] - totals[start] > most:
                return f"it ran unasked past the limit {key}"
        return None

    def _read(self, action: str, seconds: int, field: str | None) -> tuple[list[float], list[Fraction]]:
        """When each request first ran, and the running total of requests, or of the field's size."""
        ran = sa.and_(_versions.request_id == _executions.request_id, _versions.number == _executions.version)
        query = (
            sa.select(_executions.request_id, _executions.started_at, _versions.content if field else sa.null())
            .join_from(tables.executions, tables.requests)
            .join(tables.versions, ran)
            .where(_executions.started_at.between(self._first - seconds, self._last), _requests.action == action)
            .where(_executions.authority == "verdict", _executions.outcome.is_distinct_from("not-done"))
            .order_by(_executions.started_at)
        )
        runs: dict[str, tuple[float, Fraction]] = {}
        for request_id, at, content in self._tx.execute(query):
            runs.setdefault(request_id, (at, _size(content, field) if field else Fraction(1)))
        sizes = (size for _, size in runs.values())
        return [at for at, _ in runs.values()], list(itertools.accumulate(sizes, initial=Fraction(0)))


def _ceilings(limits: Limits) -> Iterator[tuple[str, int, str | None, Fraction]]:
    for period, seconds, most, sums in (
        ("hour", 3600, limits.get("per_hour"), limits.get("sum_per_hour", {})),
        ("day", DAY, limits.get("per_day"), limits.get("sum_per_day", {})),
    ):
        if most is not None:
            yield f"per_{period}", seconds, None, Fraction(most)
        for field, ceiling in sums.items():
            yield f"sum_per_{period}.{field}", seconds, field, Fraction(ceiling)


def _size(content: Any, field: str) -> Fraction:
    try:
        return abs(Fraction(str(content["payload"][field])))
    except (LookupError, TypeError, ValueError):
        return Fraction(0)  # It had no such field then. If its rows are damaged, that is a finding of its own.
