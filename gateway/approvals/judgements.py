"""People's word on whether a request was right: the evidence behind the false-action rate."""

from typing import Any

from gateway.store import tables
from gateway.store.records import Request, Version
from gateway.store.transaction import Transaction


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
    """A request has one judgement. A later "wrong" overturns a "right", and nothing overturns a "wrong".

    Kinds: asked, review, reported, complaint. A complaint about a request that nobody had judged is no sample.
    """
    earlier = tx.row(tables.judgements, request_id=request.id)
    words = {"judge": judge, "note": note, "instead": instead}
    if earlier is None:
        about = {"request_id": request.id, "version": version.number, "tenant": request.tenant}
        facts = {"action": request.action, "would_run": version.would_run, "limits": version.limits, "at": tx.now}
        tx.insert(tables.judgements, **about, **facts, kind=kind, wrong=wrong, **words)
        if kind == "complaint":
            tx.count(request.tenant, request.action, "complaint")
        elif version.would_run:
            tx.count(request.tenant, request.action, "sampled")
            tx.count(request.tenant, request.action, "false_action", int(wrong))
    elif wrong and not earlier.wrong and earlier.version == version.number:
        tx.update(tables.judgements, {"request_id": request.id}, wrong=True, **words)
        tx.count(request.tenant, request.action, "false_action" if earlier.would_run else "complaint", at=earlier.at)
    else:
        return
    if wrong:
        tx.wake("evidence")
