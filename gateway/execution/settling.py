"""Writes down what came of a try."""

from gateway.approvals import lifecycle, notify, reviews
from gateway.approvals.lifecycle import SYSTEM
from gateway.execution.pump import backoff
from gateway.store import tables
from gateway.store.records import ApprovalRecord, Request, State
from gateway.store.transaction import Row, Transaction
from outbound.targets.interface import Done, Doubtful, NotDone, Result
from shadow.modes import reaches_world

NOT_DONE = "not-done"
MOST_REPEATS = 8
LOOK_UP_FOR_SECONDS = 3600
_TELL_OF_DELAY_AT_TRY = 9  # About four minutes in.


def last_try(tx: Transaction, request: Request) -> Row:
    return max(tx.rows(tables.executions, request_id=request.id), key=lambda row: row.attempt)


def settle(tx: Transaction, request_id: str, attempt: int, result: Result, actor: str = SYSTEM) -> Request:
    """A try whose lease has run out may still report, unless a later try or a person has taken over."""
    request = lifecycle.load(tx, request_id)
    if request.state not in (State.EXECUTING, State.UNKNOWN) or last_try(tx, request).attempt != attempt:
        tx.audit("execution.reported-late", actor, request, attempt=attempt, result=type(result).__name__)
    elif isinstance(result, Done):
        _done(tx, request, result, actor)
    elif isinstance(result, Doubtful):
        _end_try(tx, request, "doubtful", result.cause, result.reference)
        _doubt(tx, request, result.cause)
    else:
        _not_done(tx, request, result, actor)
    return request


def _end_try(tx: Transaction, request: Request, outcome: str, detail: str | None, reference: str | None = None) -> None:
    last = last_try(tx, request)
    ended = {"outcome": outcome, "reference": reference or last.reference}
    where = {"request_id": request.id, "attempt": last.attempt}
    tx.update(tables.executions, where, ended_at=tx.now, detail=lifecycle.storable_detail(detail), **ended)
    tx.audit("execution.ended", SYSTEM, request, attempt=last.attempt, idempotency_key=request.idempotency_key, **ended)


def _done(tx: Transaction, request: Request, done: Done, actor: str) -> None:
    last = last_try(tx, request)
    state = State.SUCCEEDED if reaches_world(last.mode) else State.DRAFTED
    _end_try(tx, request, state, done.caveat, done.reference)
    lifecycle.move(tx, request, state, actor, done.caveat, result=done.result)
    if done.caveat:
        notify.tell_approvers(tx, request, "partly-sent")
        if last.authority == "verdict":
            notify.alert_owner(tx, request.action, "partly-sent", request)
    if state == State.SUCCEEDED:
        tx.count(request.tenant, request.action, "reached")
        if last.authority == "verdict":
            reviews.draw(tx, request, lifecycle.current(tx, request))
    else:
        notify.tell_approvers(tx, request, "held-back", ran_in=last.mode)


def mail_draft(tx: Transaction, request_id: str, attempt: int) -> None:
    """With no Drafts folder, one approver gets it as a file: two might both send it."""
    request = lifecycle.load(tx, request_id)
    record = tx.get(ApprovalRecord, id=last_try(tx, request).record_ids[-1])
    if settle(tx, request_id, attempt, Done(result={"draft": "mailed"})).state == State.DRAFTED:
        notify.queue(tx, "receipt", "draft", record.person, request)


def _not_done(tx: Transaction, request: Request, result: NotDone, actor: str) -> None:
    _end_try(tx, request, NOT_DONE, result.cause)
    if any(row.outcome != NOT_DONE for row in tx.rows(tables.executions, request_id=request.id)):
        _doubt(tx, request, result.cause, again=result.temporary)  # This try did nothing; an earlier one may have.
    elif result.temporary and request.decided == "reject":
        lifecycle.move(tx, request, State.REJECTED, actor, "it was rejected during a try that then did nothing")
        notify.tell_approvers(tx, request, "stopped")
    elif result.temporary:
        tx.delete(tables.usage, request_id=request.id, stage="claimed")
        due_at = tx.now + max(backoff(request.tries), min(result.retry_after or 0, 3600))
        deadline = lifecycle.current(tx, request).expires_at
        changes = {"due_at": due_at, "open_until": deadline, "doubt_since": None}
        lifecycle.move(tx, request, State.APPROVED, actor, result.cause, **changes)
        if request.tries == _TELL_OF_DELAY_AT_TRY:
            notify.alert_owner(tx, request.action, "delayed", request)
    else:
        _fail(tx, request, actor, result.cause)
        notify.alert_owner(tx, request.action, "failed", request)


def _fail(tx: Transaction, request: Request, actor: str, cause: str) -> None:
    lifecycle.move(tx, request, State.FAILED, actor, cause)
    notify.tell_approvers(tx, request, "failed")


def _doubt(tx: Transaction, request: Request, cause: str, again: bool = True) -> None:
    """The sender will look at it once more: to look it up, to repeat it, or to leave it to a person."""
    since = request.doubt_since or last_try(tx, request).started_at
    if request.state == State.EXECUTING:
        due_at = tx.now + backoff(request.tries)
        lifecycle.move(tx, request, State.UNKNOWN, SYSTEM, cause, due_at=due_at, doubt_since=since)
    repeats = sum(row.started_at > since for row in tx.rows(tables.executions, request_id=request.id))
    if not again or repeats >= MOST_REPEATS:
        leave_to_a_person(tx, request)


def lease_ran_out(tx: Transaction, request: Request) -> None:
    cause = "whoever took it did not report in time"
    _end_try(tx, request, "doubtful", cause)
    _doubt(tx, request, cause)


def looked_up(tx: Transaction, request_id: str, attempt: int, found: Result) -> None:
    """The target's own word on a doubtful try."""
    request = lifecycle.load(tx, request_id)
    if request.state != State.UNKNOWN or last_try(tx, request).attempt != attempt:
        return
    waited = tx.now - (request.doubt_since or 0)
    if isinstance(found, Done):
        _done(tx, request, found, SYSTEM)
    elif isinstance(found, NotDone):
        # Not tried again: a try that is still on its way looks the same as one that never arrived.
        _end_try(tx, request, NOT_DONE, found.cause)
        _fail(tx, request, SYSTEM, found.cause)
        notify.alert_owner(tx, request.action, "failed", request)
    elif waited < LOOK_UP_FOR_SECONDS:
        tx.change(request, due_at=tx.now + min(max(waited, 1), 300))
    else:
        leave_to_a_person(tx, request)


def leave_to_a_person(tx: Transaction, request: Request) -> None:
    if request.due_at is not None:
        tx.change(request, due_at=None)
        notify.alert_owner(tx, request.action, "unknown", request)
        notify.tell_approvers(tx, request, "unknown")


def record_by_hand(tx: Transaction, request: Request, state: State, actor: str, reason: str) -> None:
    if state == State.SUCCEEDED:
        _done(tx, request, Done(result={"recorded_by": actor}), actor)
    else:
        _end_try(tx, request, NOT_DONE, reason)
        _fail(tx, request, actor, reason)
