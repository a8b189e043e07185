"""What falls due by itself: expiry, reminders, substitutes and the next role. All of it is in the database."""

import sqlalchemy as sa

from gateway.approvals import asking, lifecycle, notify
from gateway.store import tables
from gateway.store.records import Grant, State
from gateway.store.store import Store
from gateway.store.transaction import Transaction

_BATCH = 100
_LAPSED = sa.select(tables.requests.c.id).where(tables.requests.c.open_until <= sa.bindparam("now")).limit(_BATCH)
_DUE = sa.select(tables.timers.c.request_id, tables.timers.c.kind).where(tables.timers.c.due_at <= sa.bindparam("now"))
_DUE = _DUE.limit(_BATCH)


async def run_due(store: Store) -> None:
    while lapsed := await store.read(lambda tx: tx.execute(_LAPSED, now=tx.now).scalars().all()):
        await store.write(_expire, list(lapsed))
    for request_id, kind in await store.read(lambda tx: tx.execute(_DUE, now=tx.now).all()):
        await store.write(_fire, request_id, kind)


def _expire(tx: Transaction, request_ids: list[str]) -> None:
    for request_id in request_ids:
        request = lifecycle.load(tx, request_id)
        if request.open_until is not None and request.open_until <= tx.now:
            tx.change(request, open_until=None)


def _fire(tx: Transaction, request_id: str, kind: str) -> None:
    request = lifecycle.load(tx, request_id)
    timer = tx.row(tables.timers, request_id=request_id, kind=kind)
    if timer is None or timer.due_at > tx.now:
        return
    tx.delete(tables.timers, request_id=request_id, kind=kind)
    if (request.state, request.version) != (State.PENDING, timer.version) or request.action not in tx.config.actions:
        return
    version = lifecycle.current(tx, request)
    if kind == "next":
        asking.ask_next_role(tx, request, version)
        return
    for grant in tx.all(Grant, request_id=request.id, state="live"):
        notify.queue(tx, "reminder", "reminder", grant.person, request, grant)
    asking.ask_substitutes(tx, request, version)
