"""Shows a reply that decided nothing back to its writer, and knows later what they were shown."""

from gateway.store.records import Grant, Notice, NoticeFacts
from gateway.store.transaction import Transaction
from inbound.replies.reading import Reading


def facts_of(reading: Reading) -> NoticeFacts:
    """For the clarify."""
    # A typed "Approve" may equal a line of the writer's signature. Then only other words can get through.
    offers_anyway = bool(reading.left_over or reading.missing or reading.says_approve or reading.is_only_standing)
    return {
        "cause": reading.cause,
        "approves": reading.says_approve,
        "offers_anyway": offers_anyway,
        "round": reading.round + reading.says_anyway,
        "left_over": reading.left_over,
        "missing": reading.missing,
        # Only beside an approval can text be overruled. "Why?" was a question, however often one follows it.
        "may_stand": reading.may_stand if reading.says_approve else [],
    }


def shown_by(facts: NoticeFacts) -> tuple[str, ...] | None:
    """None unless the notice offered "Approve anyway"."""
    return (*facts["left_over"], *facts["missing"]) if facts.get("offers_anyway") else None


def overruled_by(tx: Transaction, grant: Grant, reading: Reading) -> list[str]:
    """What could be standing text in the last clarify that this "Approve anyway" can be an answer to."""
    sent = [
        notice
        for notice in tx.all(Notice, grant_id=grant.id)
        if notice.fingerprint and notice.facts.get("offers_anyway")
    ]
    answerable = [notice for notice in sent if notice.facts["round"] <= reading.round]
    last = max(answerable, key=lambda notice: (notice.created_at, notice.id), default=None)
    return list(last.facts["may_stand"]) if last else []
