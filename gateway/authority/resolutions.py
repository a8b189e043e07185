"""What an operator can do with the manual queue, and how a restore fills it. None of this approves."""

from enum import StrEnum

from gateway.authority import asking, grants, lifecycle, proposals, settling, versions
from gateway.content import Effect, LookedUp
from gateway.refusals import Conflict, Invalid
from gateway.store import tables
from gateway.store.records import Request
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import NOT_STARTED, State
from outbound.targets.interface import Doubtful


class Resolution(StrEnum):
    ASK = "ask"
    CANCEL = "cancel"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


_ALLOWED = {
    State.MANUAL: (Resolution.ASK, Resolution.CANCEL),
    State.UNKNOWN: (Resolution.SUCCEEDED, Resolution.FAILED),
}


def resolve(
    tx: Transaction, request_id: str, resolution: Resolution, actor: str, reason: str, looked_up: LookedUp
) -> Request:
    """An operator has a `manual` request asked again or cancelled, or says what became of an `unknown` one."""
    request = lifecycle.load(tx, request_id)
    if (allowed := _ALLOWED.get(request.state)) is None:
        raise Conflict("state", f"the request is {request.state}; only manual and unknown ones are resolved")
    if resolution not in allowed:
        raise Conflict("state", f"a request that is {request.state} is resolved with {' or '.join(allowed)}")
    tx.audit("request.resolved", actor, request, resolution=resolution, reason=reason)
    if resolution == Resolution.CANCEL:
        lifecycle.cancel(tx, request, actor, reason)
    elif resolution == Resolution.ASK:
        _ask_again(tx, request, actor, reason, looked_up)
    else:
        settling.record_by_hand(tx, request, resolution == Resolution.SUCCEEDED, actor, reason)
    return request


def _ask_again(tx: Transaction, request: Request, actor: str, reason: str, looked_up: LookedUp) -> None:
    version = lifecycle.current(tx, request)
    if request.action not in tx.config.actions or not versions.is_intact(tx, version):
        raise Conflict("state", "its action has left the config, or its stored version was changed; cancel it")
    try:
        proposals.rechecked(tx, request, version.payload)
    except Invalid as invalid:
        mend = f"`signoff workflows retry {request.id}`" if request.requester.startswith("workflow:") else "a revision"
        raise Conflict("payload", f"nobody can be asked about it ({invalid.detail}); it needs {mend}") from None
    if looked_up.fault:
        raise Conflict("state", looked_up.fault)
    # Earlier approvals are void. Otherwise asking again would be a way for an operator to release it.
    grants.void_all(tx, request.id)
    was_held_by_a_restore = request.open_until is None
    if version.verdict == Effect.MANUAL or was_held_by_a_restore or looked_up.before != version.before:
        proposals.renew(tx, request, version, reason, looked_up)
    else:
        asking.ask(tx, request, version, actor, reason)


def give_way_to_retry(tx: Transaction, request_id: str, actor: str) -> None:
    """Ends a request that its workflow held, so that the workflow can propose another for the same mail."""
    held = lifecycle.load(tx, request_id)
    if held.state == State.MANUAL:
        lifecycle.cancel(tx, held, actor, "its mail was tried again")
    # This has its successor asked. Otherwise trying again would be a way for an operator to release it.
    tx.change(held, asked=True)


def hold_after_restore(tx: Transaction, request: Request, actor: str, cause: str) -> None:
    """The request was open in a backup. It may have run since, so it must not run on what the backup holds."""
    if request.state in NOT_STARTED:
        grants.void_all(tx, request.id)
        lifecycle.release_limits(tx, request)
        tx.delete(tables.timers, request_id=request.id)
        # It gets no deadline: `expired` would tell the agent that it did not run, and nobody knows that.
        lifecycle.move(tx, request, State.MANUAL, actor, cause, open_until=None)
        return
    if request.state == State.EXECUTING:
        settling.settle(tx, request.id, settling.last_try(tx, request).attempt, Doubtful(cause))
    tx.change(request, due_at=None)  # It is never repeated, since the target may have forgotten its key by now.
