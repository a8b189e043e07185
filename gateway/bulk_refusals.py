"""Counts refusals that anyone can cause, so that a flood adds a few audit events and not one for each try."""

from collections import Counter

from gateway.store.store import Store
from gateway.store.transaction import Transaction

_Kind = tuple[str, str, str, str | None]


class BulkRefusals:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: Counter[_Kind] = Counter()
        self.totals: Counter[tuple[str, str]] = Counter()  # By event and rule, since this process started.

    def add(self, event: str, actor: str, rule: str, tenant: str | None = None) -> None:
        """Each argument comes from a small set, never from the refused input."""
        self._waiting[event, actor, rule, tenant] += 1
        self.totals[event, rule] += 1

    async def flush(self) -> None:
        if counted := self._waiting.copy():
            await self._store.write(_audit, counted)
            self._waiting -= counted


def _audit(tx: Transaction, counted: Counter[_Kind]) -> None:
    for (event, actor, rule, tenant), count in counted.items():
        tx.audit(event, actor, tenant=tenant, rule=rule, count=count)
