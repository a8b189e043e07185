"""People's word on whether a request was right: the evidence behind the false-action rate."""

from typing import Any

from gateway.authority import lifecycle
from gateway.measures import demotion, samples
from gateway.store import tables
from gateway.store.records import Request, Version
from gateway.store.transaction import Row, Transaction


def record(
    tx: Transaction,
    request: Request,
    version: Version,
    kind: str,
    wrong: bool,
    judge: str,
    note: str | None = None,
    instead: dict[str, Any] | None = None,
) -> None:
    """A request has one judgement. A later "wrong" overturns a "right", and nobody overturns a person's "wrong".

    Kinds: asked, review, reported, sent (found in the Sent folder), and complaint, which is no sample.
    """
    if kind in ("review", "complaint") and _answers_review(tx, request):
        kind = "review"  # It was drawn by lot, so it is a sample, however the word on it came.
    earlier = tx.row(tables.judgements, request_id=request.id)
    where, words = {"request_id": request.id}, {"judge": judge, "note": note, "instead": instead}
    if earlier is None:
        about = {"version": version.number, "tenant": request.tenant, "action": request.action}
        facts = {"would_run": version.would_run, "limits": version.limits, "at": tx.now}
        tx.insert(tables.judgements, **where, **about, **facts, kind=kind, wrong=wrong, **words)
        _count_first(tx, request, version, kind, wrong)
    elif earlier.version != version.number:
        if kind == "complaint":
            tx.count(request.tenant, request.action, "complaint")
    elif earlier.kind == "complaint" and kind != "complaint":
        tx.update(tables.judgements, where, kind=kind, at=tx.now, instead=instead)
        _count_first(tx, request, version, kind, wrong := True)
    elif earlier.judge == lifecycle.SYSTEM:
        # Comparing texts cannot tell that other words say the same. A person can.
        words["instead"] = instead or earlier.instead
        tx.update(tables.judgements, where, kind="asked" if kind == "asked" else "reported", wrong=wrong, **words)
        _count_change(tx, earlier, wrong)
    elif wrong and not earlier.wrong:
        tx.update(tables.judgements, where, wrong=True, **words)
        _count_change(tx, earlier, wrong)
    if wrong and version.would_run:
        demotion.consider(tx, request.action)


def put_in_doubt(tx: Transaction, request: Request) -> None:
    """An approval that was taken back is no evidence that the request was right. The next answer settles it."""
    earlier = tx.row(tables.judgements, request_id=request.id, version=request.version, would_run=True, wrong=False)
    if earlier:
        words = {"judge": lifecycle.SYSTEM, "note": "the approval was taken back"}
        tx.update(tables.judgements, {"request_id": request.id}, wrong=True, **words)
        _count_change(tx, earlier, True)


def _answers_review(tx: Transaction, request: Request) -> bool:
    review = tx.row(tables.reviews, request_id=request.id)
    if review and review.answered_at is None:
        tx.update(tables.reviews, {"request_id": request.id}, answered_at=tx.now)
        tx.count(request.tenant, request.action, "reviewed", at=review.drawn_at)
    return review is not None


def _count_first(tx: Transaction, request: Request, version: Version, kind: str, wrong: bool) -> None:
    if kind == "complaint":
        tx.count(request.tenant, request.action, "complaint")
    elif version.would_run:
        tx.count(request.tenant, request.action, "sampled")
        tx.count(request.tenant, request.action, "false_action", int(wrong))
        samples.add(tx, request.action, version.limits, 1, int(wrong))


def _count_change(tx: Transaction, earlier: Row, wrong: bool) -> None:
    """On the day of the first judgement, where its base is. Tallies only rise, as Prometheus demands."""
    if wrong == earlier.wrong:
        return
    if earlier.would_run:
        tx.count(earlier.tenant, earlier.action, "false_action" if wrong else "false_action_withdrawn", at=earlier.at)
        if earlier.at > samples.starts_at(tx, earlier.action):
            samples.add(tx, earlier.action, earlier.limits, 0, 1 if wrong else -1)
    elif wrong:
        tx.count(earlier.tenant, earlier.action, "complaint")
