"""Compares silent trials with what people really sent in answer to the same mail."""

import asyncio
import logging

import sqlalchemy as sa

from gateway.authority import lifecycle
from gateway.content import Payload
from gateway.measures import outcomes
from gateway.measures.records import JudgementKind
from gateway.reconciler import bookmarks, mail_keys, sent_mail
from gateway.reconciler.check_authority import MALFORMED_ROW_ERRORS, MALFORMED_ROWS
from gateway.store import tables
from gateway.store.records import Request
from gateway.store.store import Store
from gateway.store.tables import sent_answers, trials
from gateway.store.transaction import DAY, Transaction
from gateway.store.vocabulary import Word
from inbound.sources.interface import Reader, TooLarge

log = logging.getLogger(__name__)

_KEPT_SECONDS = 30 * DAY
_BATCH = 200
_audit = tables.audit.c


def note_answer(tx: Transaction, thread: str, message_id: str) -> None:
    """Remembers a person's first answer in a thread. It may have been sent before the agent proposed its own."""
    if not tx.row(sent_answers, thread=thread):
        tx.insert(sent_answers, thread=thread, answer=message_id, at=tx.now)
        tx.update(trials, {"thread": thread}, answer=message_id)


async def compare_answered(store: Store, reader: Reader, mailbox: str) -> None:
    """Judges each of the mailbox's trials for which a person's answer has been found."""
    while await store.write(_note_new_trials):
        pass
    answered = trials.select().where(trials.c.answer > "", trials.c.mailbox == mailbox)
    for trial in await store.read(lambda tx: tx.execute(answered).all()):
        try:
            raw = await reader.fetch(trial.answer, "sent")
        except TooLarge:
            raw = None
        mail = await asyncio.to_thread(sent_mail.read, raw) if raw else None
        changes = await store.read(_changes, trial.request_id, mail) if mail and mail.texts else None
        await store.write(_judge, trial.request_id, changes)


def _note_new_trials(tx: Transaction) -> bool:
    """Lets a batch of new trials wait for an answer, and forgets old ones. Returns whether there are more."""
    after = bookmarks.get(tx, bookmarks.TRIALS).get("seq", 0)
    query = sa.select(_audit.seq, _audit.request_id).where(_audit.event == "request.shadowed", _audit.seq > after)
    events = tx.execute(query.order_by(_audit.seq).limit(_BATCH)).all()
    for event in events:
        request = tx.find(Request, id=event.request_id)
        if request and outcomes.is_silent_trial(tx, request):
            _wait_for_answer(tx, request)
    if events:
        bookmarks.move(tx, bookmarks.TRIALS, seq=events[-1].seq)
    for table in (trials, sent_answers):
        tx.execute(table.delete().where(table.c.at < tx.now - _KEPT_SECONDS))
    return len(events) == _BATCH


def _wait_for_answer(tx: Transaction, request: Request) -> None:
    try:
        version = lifecycle.current(tx, request)
        thread = mail_keys.thread_of(version)
    except MALFORMED_ROW_ERRORS:
        _warn_of_malformed(request.id)
        return
    if thread:
        earlier = tx.row(sent_answers, thread=thread)
        answer = earlier.answer if earlier else None
        tx.put(
            trials,
            {"request_id": request.id},
            thread=thread,
            mailbox=version.mailbox,
            at=request.created_at,
            answer=answer,
        )


def _changes(tx: Transaction, request_id: str, mail: sent_mail.SentMail) -> Payload | None:
    try:
        return mail.changes_to(lifecycle.current(tx, lifecycle.find(tx, request_id)).payload)
    except MALFORMED_ROW_ERRORS:
        _warn_of_malformed(request_id)
        return None


def _warn_of_malformed(request_id: str) -> None:
    """Nothing leaves in a silent trial, so a malformed one is no fail-open. It is only no evidence."""
    log.warning("the silent trial %s is not judged: %s", request_id, MALFORMED_ROWS)


def _judge(tx: Transaction, request_id: str, changes: Payload | None) -> None:
    """`changes` is None if the two could not be compared. A comparison never replaces a person's own word."""
    request = lifecycle.find(tx, request_id)
    if tx.delete(trials, request_id=request_id) and changes is not None and request.decided is None:
        decision = Word.EDIT if changes else Word.APPROVE
        outcomes.record(tx, request, JudgementKind.SENT, decision, judge=lifecycle.SYSTEM, instead=changes or None)
