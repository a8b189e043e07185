"""Counts people's decisions, and how long each took."""

import bisect

from gateway.store.records import Request, Version
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import Word

DECISION_SECONDS = (10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 28800, 86400, 259200, 604800)
"""Upper bounds of the tallies `decided_within:N`; `decided_within:inf` holds the rest."""


def count_decision(tx: Transaction, request: Request, version: Version, word: Word, is_first: bool) -> None:
    """It counts on the day when the request was made, so that a rate's count and base cover the same requests."""
    where = (request.tenant, request.action)
    if is_first:
        arrived = (version.source and version.source.received_at) or request.created_at
        waited = tx.now - min(arrived, request.created_at)
        bound = (*DECISION_SECONDS, "inf")[bisect.bisect_left(DECISION_SECONDS, waited)]
        tx.count(*where, "decided", at=request.created_at)
        tx.count(*where, f"decided_within:{bound}", at=request.created_at)
        tx.count(*where, "decided_milliseconds", round(waited * 1000), at=request.created_at)
    if word == Word.REJECT:
        tx.count(*where, "rejected", at=request.created_at)
