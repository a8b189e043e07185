"""What an authenticated reply does, all in one transaction."""

from dataclasses import dataclass, replace

from gateway.authority import decisions, grants, lifecycle
from gateway.authority.answers import TakenBack
from gateway.notices import notify, reach
from gateway.notices.listening import AnswerByReply
from gateway.passkeys import invitations
from gateway.replies import clarifying, edits, redelivery, standing_text
from gateway.replies.steps import Arrival
from gateway.store.records import Grant, NoticeFacts, ProofFacts, Version
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import (
    NOT_STARTED,
    LinkEnd,
    NoticeKind,
    Outcome,
    Proof,
    Purpose,
    Topic,
    Word,
)
from inbound.mime import headers
from inbound.replies.kinds import Kind
from inbound.replies.reading import Reading

_LONGEST_REASON = 2000


@dataclass(frozen=True)
class Reply:
    grant: Grant  # As it was before the transaction.
    reading: Reading
    identity: redelivery.Identity
    facts: ProofFacts
    evidence: bytes
    message_id: str | None
    copies_others: bool


def prepared(arrival: Arrival) -> Reply:
    """All the parsing, so that the transaction has none."""
    mail, known, found = arrival.mail, arrival.known, arrival.authentication
    ours = {arrival.gateway.config.approvals.address, *known.person.addresses}
    return Reply(
        grant=known.grant,
        reading=arrival.reading,
        identity=redelivery.identity_of(mail, found.covers),
        facts=found.facts,
        evidence=mail.raw,
        message_id=arrival.message_id,
        copies_others=not ours.issuperset(headers.addresses(mail, "to", "cc", "bcc")),
    )


def apply(tx: Transaction, reply: Reply) -> None:
    if not redelivery.is_first(tx, reply.grant.id, reply.identity):
        return
    # First, so that no mail that this reply causes offers the link again.
    link_ended = reply.copies_others and _end_link(tx, tx.get(Grant, id=reply.grant.id))
    if reply.grant.purpose == Purpose.PASSKEY:
        invitations.confirm(tx, reply.grant.id, reply.reading.agreed_text, reply.message_id)
    else:
        _take(tx, reply)
    if link_ended and reply.grant.request_id:
        grant, request = tx.get(Grant, id=reply.grant.id), lifecycle.load(tx, reply.grant.request_id)
        if decisions.why_closed(tx, grant, request) is None:
            told = NoticeFacts(cause=LinkEnd.COPIED, in_reply_to=reply.message_id)
            notify.queue(tx, NoticeKind.RECEIPT, Topic.LINK_ENDED, grant.person, request, grant, **told)
            reach.link_ended(tx, grant)


def _end_link(tx: Transaction, grant: Grant) -> bool:
    """The reply has quoted the link and its check number to other people. Even a spent link could still reject."""
    if grant.link_ended:
        return False
    grants.end_link(tx, grant, LinkEnd.COPIED)
    request = lifecycle.find(tx, grant.request_id) if grant.request_id else None
    tenant = tx.config.people[grant.person].tenant
    tx.audit("link.ended", grant.actor, request, tenant=tenant, grant=grant.id, cause=LinkEnd.COPIED)
    return True


def _take(tx: Transaction, reply: Reply) -> None:
    reading = reply.reading
    if reading.answer in ("approve", "reject"):
        _decide(tx, reply)
        return
    # Whoever has approved and writes again may mean "stop", in words that no list could hold.
    taken_back = None
    if not reading.is_mere_courtesy:
        taken_back = decisions.take_back(tx, reply.grant.id, _answer(reply, Word.WITHDRAW))
    if reading.answer == "edit" and _decide(tx, reply) == Outcome.EDITED:
        return
    if taken_back:
        _tell_taken_back(tx, reply, taken_back)
    elif reading.answer != "edit":
        _clarify(tx, reply)


def _answer(reply: Reply, word: Word) -> AnswerByReply:
    return AnswerByReply(word, Proof.REPLY, facts=reply.facts, evidence=reply.evidence, message_id=reply.message_id)


def _decide(tx: Transaction, reply: Reply) -> Outcome:
    grant, reading = reply.grant, reply.reading
    answer = _answer(reply, Word(reading.answer or ""))
    if reading.answer == "reject":
        answer = replace(answer, reason=reading.detail[:_LONGEST_REASON] or None)
    elif reading.answer == "edit":
        version = tx.get(Version, request_id=grant.request_id, number=grant.version)
        answer = replace(answer, changes=edits.changes_of(tx.config, version, reading))
    elif reading.says_anyway:
        shown = clarifying.overruled_by(tx, grant, reading)
        learned = standing_text.confirm(tx, grant.person, grant.request_id or "", reading.may_stand, shown)
        answer = replace(answer, remembered=learned)
    return decisions.decide(tx, grant.id, answer).outcome


def _tell_taken_back(tx: Transaction, reply: Reply, taken_back: TakenBack) -> None:
    grant, request = taken_back.grant, taken_back.request
    if taken_back.reopened:
        notify.tell_approvers(tx, request, Topic.REOPENED)
    if request.state in NOT_STARTED:
        told = clarifying.facts_of(reply.reading) | {"cause": None, "in_reply_to": reply.message_id}
        notify.queue(tx, NoticeKind.CLARIFY, Topic.TAKEN_BACK, grant.person, request, grant, **told)
    else:
        notify.queue(tx, NoticeKind.RECEIPT, Topic.STARTED, grant.person, request, grant, in_reply_to=reply.message_id)


def _clarify(tx: Transaction, reply: Reply) -> None:
    reading, grant = reply.reading, tx.get(Grant, id=reply.grant.id)
    request = lifecycle.load(tx, grant.request_id or "")
    topic = Topic.UNREADABLE if reading.kind == Kind.UNREADABLE else Topic.UNCLEAR
    tx.audit(f"answer.{topic}", grant.actor, request, grant=grant.id, cause=reading.cause)
    if outcome := decisions.why_closed(tx, grant, request):
        notify.answer_back(
            tx,
            NoticeKind.RECEIPT,
            outcome,
            request,
            grant,
            proof=Proof.REPLY,
            in_reply_to=reply.message_id,
            detail=None,
        )
    else:
        told = clarifying.facts_of(reading) | {"in_reply_to": reply.message_id}
        notify.answer_back(tx, NoticeKind.CLARIFY, topic, request, grant, **told)
