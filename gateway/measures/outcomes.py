"""Records what people really did in a silent trial: a request in shadow mode about which nobody was asked."""

from gateway.authority import eligibility, lifecycle
from gateway.content import Payload
from gateway.measures import judgements, tallies
from gateway.measures.records import Judgement, JudgementKind
from gateway.measures.tallies import Tally
from gateway.refusals import Conflict, Denied
from gateway.store import tables
from gateway.store.records import Request
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import State, Word


def is_silent_trial(tx: Transaction, request: Request) -> bool:
    """A request that was approved in shadow mode ends in the same state, but it has an execution."""
    return request.state == State.SHADOWED and not tx.row(tables.executions, request_id=request.id)


def report(
    tx: Transaction,
    request: Request,
    person: str,
    decision: Word,
    reason: str | None = None,
    instead: Payload | None = None,
) -> None:
    """An operator says that people did the same (approve), nothing (reject) or something else (edit).

    Saying the same again changes nothing.
    """
    if not is_silent_trial(tx, request):
        raise Conflict("state", f"the request is {request.state}, and no silent trial; if it was wrong, flag it")
    version, wrong = lifecycle.current(tx, request), decision != Word.APPROVE
    is_maker = person in version.makers and request.action in tx.config.actions
    if not wrong and is_maker and eligibility.needs_checker(tx.config, version):
        raise Denied("maker", "the maker of this request cannot be the one who calls it right")
    earlier = tx.find(Judgement, request_id=request.id)
    if earlier and earlier.judge != lifecycle.SYSTEM and earlier.wrong and not wrong:
        raise Conflict("outcome", f"{earlier.judge} has called this request wrong, and that stands")
    if earlier and earlier.kind == JudgementKind.REPORTED and earlier.wrong == wrong:
        return
    record(tx, request, JudgementKind.REPORTED, decision, judge=f"operator:{person}", note=reason, instead=instead)


def record(
    tx: Transaction,
    request: Request,
    kind: JudgementKind,
    decision: Word,
    *,
    judge: str,
    note: str | None = None,
    instead: Payload | None = None,
) -> None:
    """Judges a silent trial, which then no longer waits for a mail in the Sent folder."""
    version, wrong = lifecycle.current(tx, request), decision != Word.APPROVE
    judgements.record(tx, request, version, kind, wrong=wrong, judge=judge, note=note, instead=instead)
    if request.decided is None:
        tallies.count_on_first_day(tx, request, Tally.DECIDED)
    if decision == Word.REJECT:
        tallies.count_on_first_day(tx, request, Tally.REJECTED)
    tx.change(request, decided=decision)
    tx.delete(tables.trials, request_id=request.id)
    tx.audit("outcome.recorded", judge, request, decision=decision, kind=kind, version=version.number)
