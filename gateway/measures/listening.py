"""What each of the kernel's events adds to the tallies and to the evidence for autonomy."""

from gateway.authority import events, lifecycle
from gateway.measures import judgements, reviews, tallies
from gateway.store.transaction import Event, Transaction
from gateway.store.vocabulary import Basis, State, Word


def on_event(tx: Transaction, event: Event) -> None:
    match event:
        case events.Accepted(request):
            tx.count(request.tenant, request.action, "proposed")
            tx.count(request.tenant, request.action, "accepted")
        case events.Repeated(request):
            tx.count(request.tenant, request.action, "proposed")
            tx.count(request.tenant, request.action, "duplicate")
        case events.FirstAsked(request):
            tx.count(request.tenant, request.action, "asked", at=request.created_at)
        case events.Decided(request, version, _, answer, is_first):
            tallies.count_decision(tx, request, version, answer.word, is_first)
            _judge(tx, event, "asked")
        case events.Reviewed():
            _judge(tx, event, "review")
        case events.RejectedTooLate():
            _judge(tx, event, "complaint")
        case events.Reopened(request):
            judgements.put_in_doubt(tx, request)
        case events.Completed(request, execution) if request.state == State.SUCCEEDED:
            tx.count(request.tenant, request.action, "reached")
            if execution.authority == Basis.VERDICT:
                reviews.draw(tx, request, lifecycle.current(tx, request))


def _judge(tx: Transaction, said: events.PersonsWord, kind: str) -> None:
    answer = said.answer
    wrong = answer.word != Word.APPROVE
    judgements.record(tx, said.request, said.version, kind, wrong, said.person, answer.reason, answer.changes or None)
