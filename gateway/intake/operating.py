"""What an operator can do with one request. None of it approves."""

from gateway.authority import lifecycle, resolutions
from gateway.authority.resolutions import Resolution
from gateway.content import LookedUp
from gateway.core import Gateway
from gateway.intake import proposing
from gateway.intake.views import RequestView
from gateway.measures import judgements
from gateway.policy.case import requester_of
from gateway.providers.resources import look_up_state
from gateway.refusals import Conflict
from gateway.store.records import Request
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import NOT_STARTED, State


async def resolve(
    gateway: Gateway, request_id: str, resolution: Resolution, actor: str, reason: str, tenant: str | None
) -> Request:
    """From `manual`: ask again, or cancel. From `unknown`: record what really happened."""
    if not reason.strip():
        raise Conflict("reason", "a resolution needs a reason")
    request = await gateway.store.read(lifecycle.find, request_id, tenant)
    looked_up = LookedUp()
    if resolution == Resolution.ASK and (action := gateway.config.actions.get(request.action)):
        version = await gateway.store.read(lifecycle.current, request)
        looked_up = await look_up_state(gateway.http, action, version.payload)
    return await gateway.store.write(resolutions.resolve, request_id, resolution, actor, reason, looked_up)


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
    return (await proposing.propose(gateway, requester, action.undo, payload, None, reason, key, request_id))[0]
