"""Takes an approved request for one try, in the same transaction that checks its authority."""

from dataclasses import dataclass
from typing import Any

from gateway.approvals import asking, history, lifecycle, notify, proposals
from gateway.approvals.lifecycle import SYSTEM
from gateway.execution import authority, settling
from gateway.execution.authority import Authority, Lack, Remedy
from gateway.execution.pump import LEASE_SECONDS, backoff
from gateway.rollout import modes, pauses
from gateway.store import tables
from gateway.store.records import Request, State, Version
from gateway.store.transaction import Transaction
from outbound.targets.interface import Order
from shadow.modes import Mode

CALLER_SECONDS = 15 * 60
MOST_STATE_FAULTS = 5
_PAUSED_REPEAT_SECONDS = 2


@dataclass(frozen=True)
class Claim:
    order: Order
    attempt: int
    mode: Mode
    mailbox: str | None


def claim(tx: Transaction, request_id: str, looked_up: dict[str, Any], caller: str | None = None) -> Claim | None:
    """None unless something is now to be handed over. `caller` is an agent that will do it itself."""
    request = lifecycle.load(tx, request_id)
    if caller is None and not _is_due(tx, request):
        return None
    if request.state == State.EXECUTING and caller is None:
        settling.lease_ran_out(tx, request)
    elif request.state != State.APPROVED:
        if caller is None and request.state != State.UNKNOWN:
            tx.change(request, due_at=None)
    elif pauses.holds(tx, request):
        _park(tx, request)
    elif "fault" in looked_up:
        _wait_for_state(tx, request, looked_up["fault"])
    else:
        return _claim_approved(tx, request, looked_up, caller)
    return None


def _is_due(tx: Transaction, request: Request) -> bool:
    return request.due_at is not None and request.due_at <= tx.now


def _park(tx: Transaction, request: Request) -> None:
    """A demotion acts at once, even during a pause."""
    mode = modes.in_force(tx, request.action)
    if not request.asked and mode != Mode.AUTO and request.action in tx.config.actions:
        asking.ask(tx, request, lifecycle.current(tx, request), SYSTEM, f"the mode is now {mode}")
    else:
        tx.change(request, due_at=None)


def _wait_for_state(tx: Transaction, request: Request, fault: str) -> None:
    if request.tries + 1 >= MOST_STATE_FAULTS:
        tx.change(request, tries=0)
        lifecycle.hold(tx, request, fault)
    else:
        tx.change(request, tries=request.tries + 1, detail=fault, due_at=tx.now + backoff(request.tries + 1))


def _claim_approved(tx: Transaction, request: Request, looked_up: dict[str, Any], caller: str | None) -> Claim | None:
    version = lifecycle.current(tx, request)
    found = authority.check(tx, request, version, looked_up)
    if isinstance(found, Lack):
        _mend(tx, request, version, found, looked_up)
    elif any(row.outcome != settling.NOT_DONE for row in tx.rows(tables.executions, request_id=request.id)):
        lifecycle.hold(tx, request, "it is marked approved, yet an earlier try may have acted")
    elif found.mode == Mode.SHADOW or (found.mode == Mode.DRAFT_ONLY and version.mailbox is None):
        state = State.SHADOWED if found.mode == Mode.SHADOW else State.DRAFTED
        _note_execution(tx, request, version, found, ended_at=tx.now, outcome=state)
        lifecycle.move(tx, request, state, SYSTEM)
        notify.tell_approvers(tx, request, "held-back", ran_in=found.mode)
    elif version.content["target"] != "caller":
        return _start(tx, request, version, found, SYSTEM, LEASE_SECONDS)
    elif caller:
        return _start(tx, request, version, found, caller, found.case.action.timeout or CALLER_SECONDS)
    else:
        tx.change(request, due_at=None)  # Its agent will claim it.
    return None


def _mend(tx: Transaction, request: Request, version: Version, lack: Lack, looked_up: dict[str, Any]) -> None:
    tx.audit("claim.refused", SYSTEM, request, cause=lack.cause)
    match lack.remedy:
        case Remedy.ASK:
            asking.ask(tx, request, version, SYSTEM, lack.cause)
        case Remedy.RENEW:
            proposals.renew(tx, request, version, lack.cause, before=looked_up.get("before"))
        case Remedy.HOLD:
            lifecycle.hold(tx, request, lack.cause)
        case Remedy.DENY:
            proposals.deny(tx, request, lack.cause)


def claim_repeat(tx: Transaction, request_id: str, window: float) -> Claim | None:
    """Another try of what may have acted, with the same key, while the target deduplicates for `window` seconds."""
    request = lifecycle.load(tx, request_id)
    if request.state != State.UNKNOWN or not _is_due(tx, request):
        return None
    version = lifecycle.current(tx, request)
    # The state is not compared: the doubtful try may itself have changed it.
    found = authority.check(tx, request, version, {"before": version.content["before"]})
    last_mode = settling.last_try(tx, request).mode
    in_window = tx.now < (request.doubt_since or 0) + 0.9 * window  # The rest is for the try itself to arrive.
    if isinstance(found, Lack) or not in_window or found.mode != last_mode:
        settling.leave_to_a_person(tx, request)
    elif pauses.holds(tx, request):
        tx.change(request, due_at=tx.now + _PAUSED_REPEAT_SECONDS)
    else:
        return _start(tx, request, version, found, SYSTEM, LEASE_SECONDS)
    return None


def _start(tx: Transaction, request: Request, version: Version, found: Authority, actor: str, lease: float) -> Claim:
    attempt = _note_execution(tx, request, version, found)
    if found.basis == "verdict":
        history.note_use(tx, request, found.case, "claimed")
    lifecycle.move(tx, request, State.EXECUTING, actor, due_at=tx.now + lease, tries=request.tries + 1)
    return Claim(order_of(tx, request, version), attempt, found.mode, version.mailbox)


def _note_execution(tx: Transaction, request: Request, version: Version, found: Authority, **ending: Any) -> int:
    attempt = len(tx.rows(tables.executions, request_id=request.id)) + 1
    facts: dict[str, Any] = {"attempt": attempt, "version": version.number, "hash": version.hash, "mode": found.mode}
    facts["authority"] = found.basis
    tx.insert(
        tables.executions, request_id=request.id, started_at=tx.now, record_ids=found.record_ids, **facts | ending
    )
    tx.audit(
        "execution.claimed",
        SYSTEM,
        request,
        records=found.record_ids,
        quorum=found.case.action.quorum,
        limits=modes.limits_of(found.case.action) if found.basis == "verdict" else None,
        idempotency_key=request.idempotency_key,
        **facts,
    )
    return attempt


def order_of(tx: Transaction, request: Request, version: Version) -> Order:
    """Without the content of attachments, which is too much to read while other writers wait."""
    source = version.content["source"] or {}
    mailbox = tx.config.mailboxes.get(version.mailbox or "")
    return Order(
        request_id=request.id,
        action=request.action,
        version=version.number,
        idempotency_key=request.idempotency_key,
        destination=version.content["destination"],
        payload=version.payload,
        created_at=version.created_at,
        sender_name=mailbox.name if mailbox else None,
        in_reply_to=source.get("internet_id"),
        references=source.get("references", []),
    )
