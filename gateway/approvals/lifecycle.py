"""A request's states, and the one function that moves it between them."""

from typing import Any

from gateway.approvals import notify
from gateway.refusals import Conflict, NotFound
from gateway.store import tables
from gateway.store.records import NOT_STARTED, Request, State, Version
from gateway.store.transaction import Transaction

SYSTEM = "signoff"
_MAX_DETAIL = 2000
_BEFORE_START = {*NOT_STARTED, State.REJECTED, State.DENIED, State.EXPIRED, State.CANCELLED}
_NEXT: dict[str, set[State]] = {
    State.PENDING: _BEFORE_START | {State.SHADOWED},
    State.MANUAL: _BEFORE_START | {State.SHADOWED},
    State.APPROVED: _BEFORE_START | {State.EXECUTING, State.SHADOWED, State.DRAFTED},
    State.EXECUTING: {State.APPROVED, State.SUCCEEDED, State.DRAFTED, State.FAILED, State.UNKNOWN, State.REJECTED},
    State.UNKNOWN: {State.APPROVED, State.EXECUTING, State.SUCCEEDED, State.DRAFTED, State.FAILED},
}


def move(
    tx: Transaction, request: Request, state: State, actor: str, detail: str | None = None, **changes: Any
) -> None:
    """Changes the state, with its audit event, its callback, and a wake-up for whoever waits on it."""
    was = request.state
    if state not in _NEXT.get(was, ()):
        raise Conflict("state", f"the request is {was}, and cannot become {state}")
    detail = storable_detail(detail)
    cleared: dict[str, Any] = {"due_at": None} | ({} if state in NOT_STARTED else {"open_until": None})
    tx.change(request, state=state, detail=detail, updated_at=tx.now, **cleared | changes)
    if state not in NOT_STARTED:
        tx.delete(tables.timers, request_id=request.id)
    if state in (State.REJECTED, State.DENIED, State.EXPIRED, State.CANCELLED):
        release_limits(tx, request)
    # A rejection's reason is the approver's own text, which the audit log does not keep.
    cause = {"detail": detail} if detail and state != State.REJECTED else {}
    tx.audit(f"request.{state}", actor, request, was=was, version=request.version, **cause)
    notify.call_back(tx, request)
    tx.wake(request.id)
    if request.due_at is not None and state != State.EXECUTING:
        tx.wake("sender")


def storable_detail(detail: str | None) -> str | None:
    """Details come from mail and from other servers."""
    return detail and detail[:_MAX_DETAIL].replace("\0", "").encode(errors="replace").decode()


def has_ended(state: str) -> bool:
    return state not in _NEXT


def release_limits(tx: Transaction, request: Request) -> None:
    tx.delete(tables.usage, request_id=request.id, stage="reserved")


def load(tx: Transaction, request_id: str, tenant: str | None = None) -> Request:
    """For a writing transaction: a deadline that has passed is written down before anything else is decided."""
    request = find(tx, request_id, tenant)
    if request.state != request.state_at(tx.now):
        move(tx, request, State.EXPIRED, SYSTEM, request.detail if request.state != State.PENDING else None)
        notify.tell_approvers(tx, request, "lapsed")
    return request


def find(tx: Transaction, request_id: str, tenant: str | None = None) -> Request:
    request = tx.find(Request, id=request_id) if request_id.isascii() and request_id.isprintable() else None
    if request is None or tenant not in (None, request.tenant):
        raise no_such_request()
    return request


def no_such_request() -> NotFound:
    return NotFound("not-found", "there is no such request")


def current(tx: Transaction, request: Request) -> Version:
    return tx.get(Version, request_id=request.id, number=request.version)


def require_not_started(tx: Transaction, request: Request) -> None:
    if (state := request.state_at(tx.now)) not in NOT_STARTED:
        raise Conflict("state", f"the request has started or ended: it is {state}")


def hold(tx: Transaction, request: Request, cause: str) -> None:
    """Into the manual queue."""
    release_limits(tx, request)
    notify.tell_approvers(tx, request, "on-hold")
    move(tx, request, State.MANUAL, SYSTEM, cause)
    notify.alert_owner(tx, request.action, "manual", request)


def cancel(tx: Transaction, request: Request, actor: str, reason: str | None = None) -> Request:
    require_not_started(tx, request)
    move(tx, request, State.CANCELLED, actor, reason)
    notify.tell_approvers(tx, request, "withdrawn")
    return request
