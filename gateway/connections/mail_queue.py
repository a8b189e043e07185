"""The stored side of following a folder: its cursor, and the mails that wait for their consumer."""

import asyncio

import sqlalchemy as sa

from gateway.approvals.lifecycle import SYSTEM
from gateway.execution.pump import LEASE_SECONDS, backoff
from gateway.store.mailbox_tables import cursors, followed_mail
from gateway.store.store import Store
from gateway.store.transaction import DAY, Row, Transaction
from inbound.sources.interface import Entry

REMEMBERED_SECONDS = 90 * DAY
_BATCH = 200
_mail = followed_mail.c


def place(tx: Transaction, consumer: str) -> Row | None:
    return tx.row(cursors, consumer=consumer)


async def add(store: Store, consumer: str, entries: list[Entry], cursor: str, passed_over_until: float) -> None:
    """In short transactions, of which the last moves the cursor."""

    def add_batch(tx: Transaction, start: int) -> None:
        for position, entry in enumerate(entries[start : start + _BATCH], start):
            name = {"consumer": consumer, "message_id": entry.id}
            if tx.row(followed_mail, **name) is None:
                facts = {"received_at": entry.received_at, "position": position, "again": entry.again}
                tx.insert(followed_mail, **name, **facts, tries=0, due_at=tx.now)
        if start + _BATCH >= len(entries) and not tx.update(cursors, {"consumer": consumer}, cursor=cursor):
            tx.insert(cursors, consumer=consumer, cursor=cursor, passed_over_until=passed_over_until)

    for start in range(0, max(len(entries), 1), _BATCH):
        await store.write(add_batch, start)


def due(tx: Transaction, consumer: str, now: float, running: list[str]) -> list[Entry]:
    first = (
        followed_mail.select()
        .where(_mail.consumer == consumer, _mail.due_at <= now, _mail.message_id.not_in(running))
        .order_by(_mail.due_at, _mail.position)
        .limit(_BATCH)
    )
    return [Entry(row.message_id, row.received_at, row.again) for row in tx.execute(first)]


def waiting(tx: Transaction, consumer: str) -> int:
    """How many mails have been seen and not yet handled."""
    count = sa.select(sa.func.count()).where(_mail.consumer == consumer, _mail.due_at.is_not(None))
    return int(tx.execute(count).scalar_one())


def lease(tx: Transaction, consumer: str, message_id: str) -> int:
    """The number of this try, or 0 if another process has the mail."""
    name = {"consumer": consumer, "message_id": message_id}
    row = tx.row(followed_mail, **name)
    if row is None or row.due_at is None or row.due_at > tx.now:
        return 0
    tx.update(followed_mail, name, due_at=tx.now + LEASE_SECONDS, tries=row.tries + 1)
    return int(row.tries) + 1


async def keep_leased(store: Store, consumer: str, message_id: str) -> None:
    while True:
        await asyncio.sleep(LEASE_SECONDS / 4)
        await store.write(_move, consumer, message_id, LEASE_SECONDS)


def put_off(tx: Transaction, consumer: str, message_id: str, tries: int) -> None:
    _move(tx, consumer, message_id, backoff(tries))


def _move(tx: Transaction, consumer: str, message_id: str, seconds: float) -> None:
    unhandled = (_mail.consumer == consumer, _mail.message_id == message_id, _mail.due_at.is_not(None))
    tx.execute(followed_mail.update().where(*unhandled).values(due_at=tx.now + seconds))


def was_handled(tx: Transaction, consumer: str, digest: str) -> bool:
    return tx.row(followed_mail, consumer=consumer, digest=digest) is not None


def finish(tx: Transaction, consumer: str, message_id: str, digest: str | None, skipped_for: str | None) -> None:
    name = {"consumer": consumer, "message_id": message_id}
    if digest or skipped_for:
        tx.update(followed_mail, name, due_at=None, digest=digest)
    else:
        tx.delete(followed_mail, **name)  # It has left the folder, and counts as new if it comes back.
    if skipped_for:
        tx.audit("mail.skipped", SYSTEM, cause=skipped_for, **name)


def forget_some(tx: Transaction) -> bool:
    """Old mail is known by its date from here on, and no longer by its hash. Gives whether any was forgotten."""
    forgot = False
    for known in tx.rows(cursors):
        handled = (_mail.consumer == known.consumer, _mail.due_at.is_(None))
        is_old = (_mail.received_at > 0, _mail.received_at < tx.now - REMEMBERED_SECONDS)
        query = sa.select(_mail.message_id, _mail.received_at).where(*handled, *is_old).order_by(_mail.received_at)
        if old := dict(tx.execute(query.limit(_BATCH)).all()):
            tx.execute(followed_mail.delete().where(_mail.consumer == known.consumer, _mail.message_id.in_(old)))
            until = max(known.passed_over_until, *old.values())
            tx.update(cursors, {"consumer": known.consumer}, passed_over_until=until)
            forgot = True
    return forgot
