"""The one way in which a person's answer takes effect, whichever channel proved it."""

import bisect
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from gateway.approvals import asking, eligibility, judgements, lifecycle, notify, proposals, versions
from gateway.keyring import new_id
from gateway.policy.payloads import Payload
from gateway.refusals import Refusal
from gateway.rollout import pauses
from gateway.store import tables
from gateway.store.records import NOT_STARTED, ApprovalRecord, Grant, Notice, Request, State, Version, not_taken_back
from gateway.store.transaction import Transaction

DECISION_SECONDS = (10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 28800, 86400, 259200, 604800)
"""Upper bounds of the tallies `decided_within:N`; `decided_within:inf` holds the rest."""


class Outcome(StrEnum):
    """What became of an answer. Each is also the topic of the receipt that tells it."""

    APPROVED = "approved"
    COUNTED = "counted"  # The quorum needs more.
    REJECTED = "rejected"
    EDITED = "edited"
    REVIEWED = "reviewed"
    # The rest changed nothing, and left the grant as it was.
    SPENT = "spent"
    REPLACED = "replaced"  # By a newer version.
    VOID = "void"  # By a newer grant, or after a restore.
    EXPIRED = "expired"
    ENDED = "ended"  # Settled by someone else, or cancelled.
    TOO_LATE = "too-late"  # A rejection after execution started.
    NOT_ELIGIBLE = "not-eligible"
    MAKER = "maker"
    WEAK_PROOF = "weak-proof"
    PAGE_ONLY = "page-only"
    EDIT_REFUSED = "edit-refused"


TOOK_EFFECT = (Outcome.APPROVED, Outcome.COUNTED, Outcome.REJECTED, Outcome.EDITED, Outcome.REVIEWED)


@dataclass(frozen=True)
class Answer:
    """The channel has already proved that it comes from the grant's holder."""

    word: str  # approve, reject or edit; or withdraw, for `take_back`
    proof: str  # link, reply or passkey
    reason: str | None = None
    changes: Payload = field(default_factory=dict)  # An edit's new values, by field.
    facts: dict[str, Any] = field(default_factory=dict)
    evidence: bytes | None = None
    in_reply_to: str | None = None  # The Message-ID that the receipt should follow.
    remembered: list[str] = field(default_factory=list)  # Standing text that it taught, for the receipt to name.


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    request: Request
    detail: str | None = None


@dataclass(frozen=True)
class TakenBack:
    grant: Grant  # The one that they had approved with, which is live again.
    request: Request
    reopened: bool  # Whether the request was approved, and now waits again.


def standing(tx: Transaction, grant: Grant, request: Request) -> Outcome | None:
    """Why this grant can no longer approve, if it cannot. Only reads."""
    if grant.purpose == "ask" and grant.version != request.version:
        return Outcome.REPLACED
    if grant.state != "live":
        return Outcome(grant.state)
    if grant.purpose == "ask" and request.state not in (State.PENDING, State.MANUAL, State.EXPIRED):
        return Outcome.ENDED
    if grant.expires_at <= tx.now or request.state == State.EXPIRED:
        return Outcome.EXPIRED
    return None


def can_stop(tx: Transaction, grant: Grant, request: Request) -> bool:
    """Until execution starts, any grant ever given for a request can reject it."""
    return grant.purpose == "ask" and request.state_at(tx.now) in NOT_STARTED


def decide(tx: Transaction, grant_id: str, answer: Answer) -> Decision:
    grant = tx.get(Grant, id=grant_id)
    request = lifecycle.load(tx, grant.request_id or "")
    version = tx.get(Version, request_id=request.id, number=grant.version)
    detail = None
    if not eligibility.is_holder(tx.config, grant) or tx.config.people[grant.person].tenant != request.tenant:
        outcome = Outcome.NOT_ELIGIBLE
    elif grant.purpose == "review":
        outcome = standing(tx, grant, request) or _review(tx, grant, request, version, answer)
    elif answer.word == "reject":
        outcome = _reject(tx, grant, request, version, answer)
    elif barred := standing(tx, grant, request) or _bar(tx, grant, version, answer):
        outcome = barred
    elif answer.word == "edit":
        outcome, detail = _edit(tx, grant, request, version, answer)
    else:
        outcome = _approve(tx, grant, request, version, answer)

    told: dict[str, Any] = {"proof": answer.proof, "in_reply_to": answer.in_reply_to, "detail": detail}
    told |= {"remembered": answer.remembered} if answer.remembered else {}
    if outcome == Outcome.EDITED and (ask := _ask_about_edit(tx, grant, request)):
        # One mail says that the edit is saved and shows the new version, so the mail at hand is the one to approve.
        tx.change(ask, facts=ask.facts | told | {"own_edit": True})
    elif outcome in TOOK_EFFECT:
        notify.queue(tx, "receipt", outcome, grant.person, request, grant, **told)
    else:
        tx.audit("answer.refused", _actor(grant), request, answer=answer.word, proof=answer.proof, cause=outcome)
        if answer.proof == "reply":  # A page has said it already.
            notify.answer_back(tx, "receipt", outcome, request, grant, **told)
    return Decision(outcome, request, detail)


def take_back(tx: Transaction, grant_id: str, answer: Answer) -> TakenBack | None:
    """Withdraws the holder's approval, if they have given one that could still start a try.

    Any of their grants for the request will do.
    """
    grant = tx.get(Grant, id=grant_id)
    request = lifecycle.load(tx, grant.request_id or "")
    if grant.purpose != "ask" or request.state not in (*NOT_STARTED, State.EXECUTING, State.UNKNOWN):
        return None
    theirs = tx.all(ApprovalRecord, request_id=request.id, version=request.version, person=grant.person)
    for approval in not_taken_back(theirs):
        used = tx.get(Grant, id=approval.grant_id)
        if approval.answer == "approve" and used.state == "spent":
            version = lifecycle.current(tx, request)
            _record(tx, grant, request, version, answer, follows=approval.id)
            tx.change(used, state="live")
            return TakenBack(used, request, _reopen(tx, grant, request, version))
    return None


def _reopen(tx: Transaction, grant: Grant, request: Request, version: Version) -> bool:
    action = tx.config.actions.get(request.action)
    # A substitute's approval for the same seat may still meet the quorum.
    if request.state != State.APPROVED or action is None or len(eligibility.approvals(tx, version)) >= action.quorum:
        return False
    lifecycle.move(tx, request, State.PENDING, _actor(grant), "an approval was taken back")
    judgements.put_in_doubt(tx, request)
    asking.set_timers(tx, version)
    return True


def _ask_about_edit(tx: Transaction, grant: Grant, request: Request) -> Notice | None:
    return tx.find(Notice, request_id=request.id, version=request.version, recipient=grant.person, kind="ask")


def _actor(grant: Grant) -> str:
    return f"person:{grant.person}"


def _bar(tx: Transaction, grant: Grant, version: Version, answer: Answer) -> Outcome | None:
    if grant.hash != version.hash or not versions.is_intact(tx, version):
        return Outcome.VOID
    if barred := eligibility.bar(tx.config, version, grant.person, grant.seat):
        return Outcome(barred)
    if answer.word == "edit":
        return None if eligibility.meets_own_demand(tx.config, grant.person, answer.proof) else Outcome.WEAK_PROOF
    short = eligibility.shortfall(tx.config, version, grant.person, answer.proof)
    return Outcome(short) if short else None


def _record(
    tx: Transaction, grant: Grant, request: Request, version: Version, answer: Answer, follows: str = ""
) -> None:
    """The only maker of approval records. Code and link are spent together."""
    about = (request.id, version.number, version.hash, grant.id, grant.person, grant.seat)
    evidence = tx.keyring.seal(answer.evidence) if answer.evidence else None
    record = ApprovalRecord(
        new_id("rec", tx.now), *about, answer.word, answer.proof, grant.mode, tx.now, answer.facts, evidence
    )
    record.follows = follows
    record.signature = tx.keyring.sign("approval", record.signed_facts())
    tx.add(record)
    if grant.state == "live" and answer.word != "withdraw":
        tx.change(grant, state="spent")
    ties: dict[str, Any] = {"record": record.id, "grant": grant.id, "version": version.number, "hash": version.hash}
    event = "review" if grant.purpose == "review" else "answer"
    tx.audit(f"{event}.{answer.word}", _actor(grant), request, **ties, proof=answer.proof, seat=grant.seat)


def _approve(tx: Transaction, grant: Grant, request: Request, version: Version, answer: Answer) -> Outcome:
    _record(tx, grant, request, version, answer, _last_withdrawal(tx, grant))
    if len(eligibility.approvals(tx, version)) < tx.config.actions[request.action].quorum:
        return Outcome.COUNTED
    _count_decision(tx, request, version, "approve")
    judgements.record(tx, request, version, "asked", False, grant.person)
    due_at = None if pauses.holds(tx, request) else tx.now
    lifecycle.move(tx, request, State.APPROVED, _actor(grant), due_at=due_at, decided="approve")
    return Outcome.APPROVED


def _last_withdrawal(tx: Transaction, grant: Grant) -> str:
    """The one that no approval follows yet. The database takes one approval for a grant, and one more for each."""
    records = tx.all(ApprovalRecord, request_id=grant.request_id, version=grant.version, person=grant.person)
    followed = {record.follows for record in records}
    return next((record.id for record in records if record.answer == "withdraw" and record.id not in followed), "")


def _reject(tx: Transaction, grant: Grant, request: Request, version: Version, answer: Answer) -> Outcome:
    if not can_stop(tx, grant, request):
        started = request.state in (State.EXECUTING, State.SUCCEEDED, State.UNKNOWN, State.DRAFTED, State.SHADOWED)
        if started:
            judgements.record(tx, request, version, "complaint", True, grant.person, answer.reason)
        if request.state in (State.EXECUTING, State.UNKNOWN):
            tx.change(request, decided="reject")  # This try cannot be stopped, but the next one can.
        return Outcome.TOO_LATE if started else standing(tx, grant, request) or Outcome.ENDED
    _record(tx, grant, request, version, answer)
    _count_decision(tx, request, version, "reject")
    judgements.record(tx, request, version, "asked", True, grant.person, answer.reason)
    lifecycle.move(tx, request, State.REJECTED, _actor(grant), answer.reason, decided="reject")
    notify.tell_approvers(tx, request, "overruled", but=grant.person)
    return Outcome.REJECTED


def _edit(
    tx: Transaction, grant: Grant, request: Request, version: Version, answer: Answer
) -> tuple[Outcome, str | None]:
    try:
        proposals.revise(tx, request, proposals.rechecked(tx, request, version.payload | answer.changes), _actor(grant))
    except Refusal as refusal:
        return Outcome.EDIT_REFUSED, refusal.detail
    if request.version == version.number:
        return Outcome.EDIT_REFUSED, "the edit changes nothing"
    _record(tx, tx.get(Grant, id=grant.id), request, version, answer)
    _count_decision(tx, request, version, "edit")
    judgements.record(tx, request, version, "asked", True, grant.person, instead=answer.changes)
    tx.update(tables.requests, {"id": request.id}, decided="edit")
    return Outcome.EDITED, None


def _review(tx: Transaction, grant: Grant, request: Request, version: Version, answer: Answer) -> Outcome:
    """A review judges what has already run. A "right" is evidence for autonomy, so it is held to the same rules."""
    if barred := eligibility.bar(tx.config, version, grant.person, grant.seat):
        return Outcome(barred)
    if answer.word == "approve" and not eligibility.meets_own_demand(tx.config, grant.person, answer.proof):
        return Outcome.WEAK_PROOF
    _record(tx, grant, request, version, answer)
    wrong = answer.word != "approve"
    judgements.record(tx, request, version, "review", wrong, grant.person, answer.reason, answer.changes or None)
    return Outcome.REVIEWED


def _count_decision(tx: Transaction, request: Request, version: Version, word: str) -> None:
    where = (request.tenant, request.action)
    if request.decided is None:
        arrived = (version.content["source"] or {}).get("received_at") or request.created_at
        waited = tx.now - min(arrived, request.created_at)
        bound = (*DECISION_SECONDS, "inf")[bisect.bisect_left(DECISION_SECONDS, waited)]
        tx.count(*where, "decided", at=request.created_at)
        tx.count(*where, f"decided_within:{bound}", at=request.created_at)
        tx.count(*where, "decided_milliseconds", round(waited * 1000), at=request.created_at)
    if word == "reject":
        tx.count(*where, "rejected", at=request.created_at)
