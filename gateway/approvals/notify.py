"""Queues the gateway's own mails and callbacks, in the transaction of the change that causes them."""

from typing import Any

import sqlalchemy as sa

from gateway.keyring import new_id
from gateway.store import tables
from gateway.store.records import ApprovalRecord, Grant, Notice, Request, not_taken_back
from gateway.store.transaction import Transaction

RECEIPTS = "receipts"  # Their lane.
MOST_ANSWERS_PER_GRANT = 6
MOST_REPEATED_ANSWERS_PER_HOUR = 30

_notices = tables.notices.c
_RECENT_ANSWERS = sa.select(_notices.facts).where(
    _notices.recipient == sa.bindparam("person"),
    _notices.kind.in_(["clarify", "receipt"]),
    _notices.created_at > sa.bindparam("since"),
)


def queue(
    tx: Transaction, kind: str, topic: str, to: str, request: Request | None, grant: Grant | None = None, **facts: Any
) -> None:
    version = grant.version if grant else request.version if request else None
    about = (request.id if request else None, version, grant.id if grant else None)
    lane = f"agent:{to}" if kind == "callback" else RECEIPTS if kind == "receipt" else "mail"
    tx.add(Notice(new_id("notice", tx.now), kind, topic, to, lane, *about, facts, tx.now, due_at=tx.now))
    tx.wake("courier")


def answer_back(tx: Transaction, kind: str, topic: str, request: Request | None, grant: Grant, **facts: Any) -> None:
    """Answer a reply that decided nothing. The caps end a loop; the first answer about a request always goes.

    Replies that approve are counted apart, so that a few questions do not leave the approval after them unanswered.
    """
    answers = [notice for notice in tx.all(Notice, grant_id=grant.id) if "nth" in notice.facts]
    earlier = [notice for notice in answers if notice.facts.get("approves", False) == facts.get("approves", False)]
    if len(earlier) >= MOST_ANSWERS_PER_GRANT:
        return
    if earlier:
        recent = tx.execute(_RECENT_ANSWERS, person=grant.person, since=tx.now - 3600).scalars()
        if sum(facts.get("nth", 0) > 1 for facts in recent) >= MOST_REPEATED_ANSWERS_PER_HOUR:
            return
    last = len(earlier) + 1 == MOST_ANSWERS_PER_GRANT
    queue(tx, kind, topic, grant.person, request, grant, nth=len(earlier) + 1, last=last, **facts)


def alert_owner(tx: Transaction, action: str, topic: str, request: Request | None = None, **facts: Any) -> None:
    if action in tx.config.actions:
        queue(tx, "alert", topic, tx.config.actions[action].owner, request, action_name=action, **facts)


def tell_approvers(
    tx: Transaction, request: Request, topic: str, but: str | None = None, ran_in: str | None = None
) -> None:
    """So that no approval fails in silence. With `ran_in`, only those who were told another mode."""
    records = not_taken_back(tx.all(ApprovalRecord, request_id=request.id, version=request.version))
    approvals = [record for record in records if record.answer == "approve" and record.mode != ran_in]
    for record in {record.person: record for record in approvals if record.person != but}.values():
        queue(tx, "receipt", topic, record.person, request, tx.find(Grant, id=record.grant_id))


def call_back(tx: Transaction, request: Request) -> None:
    kind, _, name = request.requester.partition(":")
    if kind == "agent" and name in tx.config.agents and tx.config.agents[name].callback:
        queue(tx, "callback", request.state, name, request, action_name=request.action, detail=request.detail)
