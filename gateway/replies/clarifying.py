"""Shows a reply that decided nothing back to its writer, and knows later what they were shown."""

from collections.abc import Mapping
from typing import Any

from gateway.store.records import Grant, Notice
from gateway.store.transaction import Transaction
from inbound.replies.reading import Reading


def facts_of(reading: Reading) -> dict[str, Any]:
    """For the clarify. With a `round`, it offers "Approve anyway"."""
    facts: dict[str, Any] = {"cause": reading.cause}
    # A typed "Approve" may equal a line of the writer's signature. Then only other words can get through.
    if reading.left_over or reading.missing or reading.says_approve or reading.is_only_standing:
        facts |= {"left_over": reading.left_over, "missing": reading.missing}
        facts["round"] = reading.round + reading.says_anyway
    if reading.says_approve:
        # Only beside an approval can text be overruled. "Why?" was a question, however often it is followed by one.
        facts["may_stand"] = reading.may_stand
    return facts


def shown_by(facts: Mapping[str, Any]) -> tuple[str, ...] | None:
    return (*facts["left_over"], *facts["missing"]) if "round" in facts else None


def overruled_by(tx: Transaction, grant: Grant, reading: Reading) -> list[str]:
    """What could be standing text in the last clarify that this "Approve anyway" can be an answer to."""
    sent = [notice for notice in tx.all(Notice, grant_id=grant.id) if notice.fingerprint and "round" in notice.facts]
    answerable = [notice for notice in sent if notice.facts["round"] <= reading.round]
    last = max(answerable, key=lambda notice: (notice.created_at, notice.id), default=None)
    return list(last.facts.get("may_stand", [])) if last else []
