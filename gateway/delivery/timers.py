"""What falls due by itself: expiry, reminders, substitutes and the next role. All of it is in the database."""

import sqlalchemy as sa

from gateway.authority import asking, lifecycle
from gateway.store import tables
from gateway.store.store import Store
from gateway.store.transaction import Transaction

_BATCH = 100
_requests, _timers = tables.requests.c, tables.timers.c
_LAPSED = sa.select(_requests.id).where(_requests.open_until <= sa.bindparam("now")).limit(_BATCH)
_DUE = sa.select(_timers.request_id, _timers.kind).where(_timers.due_at <= sa.bindparam("now")).limit(_BATCH)


async def run_due(store: Store) -> None:
    """These need no lease: each is done in one transaction, which a second process then finds done."""
    while lapsed := await store.read(lambda tx: tx.execute(_LAPSED, now=tx.now).scalars().all()):
        await store.write(_expire, list(lapsed))
    for request_id, kind in await store.read(lambda tx: tx.execute(_DUE, now=tx.now).all()):
        await store.write(asking.fire_timer, request_id, kind)


def _expire(tx: Transaction, request_ids: list[str]) -> None:
    for request_id in request_ids:
        lifecycle.expire(tx, request_id)
