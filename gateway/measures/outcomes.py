"""Real decisions on silent trials, where nobody was asked."""

from gateway.authority import eligibility, lifecycle
from gateway.content import Payload
from gateway.measures import judgements
from gateway.refusals import Conflict, Denied
from gateway.store import tables
from gateway.store.records import Request
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import State


def is_silent_trial(tx: Transaction, request: Request) -> bool:
    """A request that was approved in shadow ends in the same state, but has an execution."""
    return request.state == State.SHADOWED and not tx.row(tables.executions, request_id=request.id)


def report(
    tx: Transaction,
    request: Request,
    person: str,
    decision: str,
    reason: str | None = None,
    payload: Payload | None = None,
) -> None:
    """An operator says what people really did: approve, reject or edit. Saying it again changes nothing."""
    if not is_silent_trial(tx, request):
        raise Conflict("state", f"the request is {request.state}, and no silent trial; if it was wrong, flag it")
    version = lifecycle.current(tx, request)
    is_maker = person in version.makers and request.action in tx.config.actions
    if decision == "approve" and is_maker and eligibility.needs_checker(tx.config, version):
        raise Denied("maker", "the maker of this request cannot be the one who calls it right")
    earlier = tx.row(tables.judgements, request_id=request.id)
    if earlier and earlier.judge != lifecycle.SYSTEM and earlier.wrong and decision == "approve":
        raise Conflict("outcome", f"{earlier.judge} has called this request wrong, and that stands")
    if earlier and earlier.kind == "reported" and earlier.wrong == (decision != "approve"):
        return
    record(tx, request, "reported", f"operator:{person}", decision, reason, payload)


def record(
    tx: Transaction, request: Request, kind: str, judge: str, decision: str, note: str | None, instead: Payload | None
) -> None:
    version = lifecycle.current(tx, request)
    judgements.record(tx, request, version, kind, decision != "approve", judge, note, instead)
    if request.decided is None:
        tx.count(request.tenant, request.action, "decided", at=request.created_at)
    if decision == "reject":
        tx.count(request.tenant, request.action, "rejected", at=request.created_at)
    tx.change(request, decided=decision)
    tx.delete(tables.trials, request_id=request.id)
    tx.audit("outcome.recorded", judge, request, decision=decision, kind=kind, version=version.number)
