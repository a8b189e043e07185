"""Compares silent trials with what people really sent in answer to the same mail."""

import asyncio

import sqlalchemy as sa

from gateway.authority import lifecycle
from gateway.content import Payload
from gateway.measures import outcomes
from gateway.reconciler import bookmarks, mail_keys, sent_mail
from gateway.store import tables
from gateway.store.store import Store
from gateway.store.tables import sent_answers, trials
from gateway.store.transaction import DAY, Transaction
from inbound.sources.interface import Reader, TooLarge

KEPT_SECONDS = 30 * DAY
_BATCH = 200
_BOOKMARK = "trials"
_audit = tables.audit.c


def note_new(tx: Transaction) -> bool:
    """Lets new trials wait for an answer. Gives whether there are more."""
    after = bookmarks.get(tx, _BOOKMARK).get("seq", 0)
    query = sa.select(_audit.seq, _audit.request_id).where(_audit.event == "request.shadowed", _audit.seq > after)
    events = tx.execute(query.order_by(_audit.seq).limit(_BATCH)).all()
    for request in (lifecycle.find(tx, event.request_id) for event in events):
        version = lifecycle.current(tx, request)
        if (thread := mail_keys.thread_of(version)) and outcomes.is_silent_trial(tx, request):
            earlier = tx.row(sent_answers, thread=thread)
            waits = {"mailbox": version.mailbox, "at": request.created_at, "answer": earlier and earlier.answer}
            tx.put(trials, {"request_id": request.id}, thread=thread, **waits)
    if events:
        bookmarks.move(tx, _BOOKMARK, seq=events[-1].seq)
    for table in (trials, sent_answers):
        tx.execute(table.delete().where(table.c.at < tx.now - KEPT_SECONDS))
    return len(events) == _BATCH


def note_answer(tx: Transaction, thread: str, message_id: str) -> None:
    if not tx.row(sent_answers, thread=thread):
        tx.insert(sent_answers, thread=thread, answer=message_id, at=tx.now)
        tx.update(trials, {"thread": thread}, answer=message_id)


async def compare_answered(store: Store, reader: Reader, mailbox: str) -> None:
    while await store.write(note_new):
        pass
    answered = trials.select().where(trials.c.answer > "", trials.c.mailbox == mailbox)
    for trial in await store.read(lambda tx: tx.execute(answered).all()):
        version = await store.read(lambda tx, key: lifecycle.current(tx, lifecycle.find(tx, key)), trial.request_id)
        try:
            raw = await reader.fetch(trial.answer, "sent")
        except TooLarge:
            raw = None
        mail = await asyncio.to_thread(sent_mail.read, raw) if raw else None
        changes = await asyncio.to_thread(mail.changes_to, version.payload) if mail and mail.texts else None
        await store.write(_judge, trial.request_id, changes)


def _judge(tx: Transaction, request_id: str, changes: Payload | None) -> None:
    """An answer that is gone or unreadable judges nothing, and a person's own word is never replaced by this."""
    request = lifecycle.find(tx, request_id)
    if tx.delete(trials, request_id=request_id) and changes is not None and request.decided is None:
        outcomes.record(tx, request, "sent", lifecycle.SYSTEM, "edit" if changes else "approve", None, changes or None)
