"""What an operator can do with one request. None of it approves."""

from gateway.approvals import asking, grants, intake, judgements, lifecycle, proposals, versions
from gateway.approvals.views import RequestView
from gateway.connections.resources import look_up_state
from gateway.core import Gateway
from gateway.execution import settling
from gateway.policy.case import requester_of
from gateway.policy.payloads import Payload
from gateway.refusals import Conflict, Invalid
from gateway.store.records import NOT_STARTED, Request, State
from gateway.store.transaction import Transaction

RESOLUTIONS = ("ask", "cancel", "succeeded", "failed")


async def resolve(
    gateway: Gateway, request_id: str, resolution: str, actor: str, reason: str, tenant: str | None
) -> Request:
    """From `manual`: ask again, or cancel. From `unknown`: record what really happened."""
    if not reason.strip():
        raise Conflict("reason", "a resolution needs a reason")
    request = await gateway.store.read(lifecycle.find, request_id, tenant)
    action = gateway.config.actions.get(request.action)
    version = await gateway.store.read(lifecycle.current, request)
    looked_up = await look_up_state(gateway, action, version.payload) if action and resolution == "ask" else {}

    def change(tx: Transaction) -> Request:
        request = lifecycle.load(tx, request_id)
        allowed = {State.MANUAL: RESOLUTIONS[:2], State.UNKNOWN: RESOLUTIONS[2:]}.get(State(request.state))
        if allowed is None:
            raise Conflict("state", f"the request is {request.state}; only manual and unknown ones are resolved")
        if resolution not in allowed:
            raise Conflict("state", f"a request that is {request.state} is resolved with {' or '.join(allowed)}")
        tx.audit("request.resolved", actor, request, resolution=resolution, reason=reason)
        if resolution == "cancel":
            lifecycle.cancel(tx, request, actor, reason)
        elif resolution == "ask":
            _ask_again(tx, request, actor, reason, looked_up)
        else:
            settling.record_by_hand(tx, request, State(resolution), actor, reason)
        return request

    return await gateway.store.write(change)


def _ask_again(tx: Transaction, request: Request, actor: str, reason: str, looked_up: Payload) -> None:
    version = lifecycle.current(tx, request)
    if request.action not in tx.config.actions or not versions.is_intact(tx, version):
        raise Conflict("state", "its action has left the config, or its stored version was changed; cancel it")
    try:
        proposals.rechecked(tx, request, version.payload)
    except Invalid as invalid:
        mend = f"`signoff workflows retry {request.id}`" if request.requester.startswith("workflow:") else "a revision"
        raise Conflict("payload", f"nobody can be asked about it ({invalid.detail}); it needs {mend}") from None
    if looked_up.get("fault"):
        raise Conflict("state", looked_up["fault"])
    # Earlier approvals are void: otherwise asking again would be a way for an operator to release it.
    grants.void_all(tx, request.id)
    has_no_deadline = request.open_until is None  # Held after a restore.
    if version.verdict == "manual" or has_no_deadline or looked_up.get("before") != version.content["before"]:
        proposals.renew(tx, request, version, reason, **looked_up)
    else:
        asking.ask(tx, request, version, actor, reason)


def flag(tx: Transaction, request: Request, actor: str, reason: str) -> None:
    """Says afterwards that it was wrong."""
    if request.state in NOT_STARTED:
        raise Conflict("state", f"the request is {request.state}, so it can still be cancelled or rejected")
    note = lifecycle.storable_detail(reason)
    judgements.record(tx, request, lifecycle.current(tx, request), "complaint", True, actor, note)
    tx.audit("request.flagged", actor, request, reason=note)


async def rollback(
    gateway: Gateway, request_id: str, actor: str, reason: str | None, tenant: str | None
) -> RequestView:
    """Proposes the declared undo, with the fields that it shares with the action."""
    request = await gateway.store.read(lifecycle.find, request_id, tenant)
    action = gateway.config.actions.get(request.action)
    if action is None or action.undo is None:
        raise Conflict("undo", f"the action {request.action} declares no undo")
    if request.state != State.SUCCEEDED:
        raise Conflict("state", f"the request is {request.state}; only one that succeeded can be rolled back")
    earlier = await gateway.store.read(lambda tx: tx.all(Request, undoes=request_id))
    ineffective = (
        State.REJECTED,
        State.DENIED,
        State.EXPIRED,
        State.CANCELLED,
        State.FAILED,
        State.SHADOWED,
        State.DRAFTED,
    )
    if standing := [other for other in earlier if other.state_at(gateway.store.clock()) not in ineffective]:
        raise Conflict("undo", f"it already has a rollback that is {standing[0].state}: {standing[0].id}")
    undo = gateway.config.actions[action.undo]
    done = (await gateway.store.read(lifecycle.current, request)).payload
    payload = {name: value for name, value in done.items() if name in undo.fields}
    requester = requester_of(gateway.config, actor, undo)
    # The key makes two rollbacks that are proposed at once one request.
    key = f"undo:{request_id}:{len(earlier)}"
    return (await intake.propose(gateway, requester, action.undo, payload, None, reason, key, request_id))[0]
