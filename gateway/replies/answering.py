"""What an authenticated reply does, all in one transaction."""

import json
from dataclasses import dataclass
from typing import Any

from gateway.approvals import asking, decisions, lifecycle, notify
from gateway.approvals.decisions import Answer
from gateway.passkeys import invitations
from gateway.policy.payloads import Payload
from gateway.replies import known_signatures, redelivery
from gateway.replies.steps import Arrival
from gateway.store.records import Grant, Version
from gateway.store.transaction import Transaction
from inbound.mime import headers
from inbound.replies.kinds import Kind
from inbound.replies.reading import Reading

_LONGEST_ECHO = 400  # Of the words that were not understood, in the mail that says so.
_LONGEST_REASON = 2000
_MOST_EDITED_FIELDS = 100


@dataclass(frozen=True)
class Reply:
    grant: Grant  # As it was before the transaction.
    reading: Reading
    identity: redelivery.Identity
    facts: dict[str, Any]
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
        message_id=next(iter(headers.message_ids(mail, "message-id")), None),
        copies_others=not ours.issuperset(headers.addresses(mail, "to", "cc", "bcc")),
    )


def apply(tx: Transaction, reply: Reply) -> None:
    if not redelivery.is_first(tx, reply.grant.id, reply.identity):
        return
    # First, so that no mail that this reply causes offers the link again.
    link_ended = reply.copies_others and _end_link(tx, tx.get(Grant, id=reply.grant.id))
    if reply.grant.purpose == invitations.PURPOSE:
        invitations.confirm(tx, reply.grant.id, reply.reading.agreed_text, reply.message_id)
    elif reply.reading.answer in ("approve", "reject", "edit"):
        _decide(tx, reply, reply.reading.answer)
    else:
        _clarify(tx, reply)
    if link_ended and reply.grant.request_id:
        grant, request = tx.get(Grant, id=reply.grant.id), lifecycle.load(tx, reply.grant.request_id)
        if decisions.standing(tx, grant, request) is None:
            told: dict[str, Any] = {"cause": "copied", "in_reply_to": reply.message_id}
            notify.queue(tx, "receipt", "link-ended", grant.person, request, grant, **told)
            asking.link_ended(tx, grant)


def _end_link(tx: Transaction, grant: Grant) -> bool:
    """The reply has quoted the link and its check number to other people. Even a spent link could still reject."""
    if grant.link_ended:
        return False
    tx.change(grant, link_ended="copied")
    request = lifecycle.find(tx, grant.request_id) if grant.request_id else None
    tenant = tx.config.people[grant.person].tenant
    tx.audit("link.ended", f"person:{grant.person}", request, tenant=tenant, grant=grant.id, cause="copied")
    return True


def _decide(tx: Transaction, reply: Reply, word: str) -> None:
    grant, detail = reply.grant, reply.reading.detail
    reason = (detail[:_LONGEST_REASON] or None) if word == "reject" else None
    changes = (
        _changes(tx.get(Version, request_id=grant.request_id, number=grant.version), detail) if word == "edit" else {}
    )
    decisions.decide(
        tx, grant.id, Answer(word, "reply", reason, changes, reply.facts, reply.evidence, reply.message_id)
    )


def _changes(version: Version, text: str) -> Payload:
    """A mail's new body; for any other action, lines of `field: value`. Policy refuses what does not fit."""
    if version.content["target"] == "mail":
        return {"body": f"{text}\n"}
    changes: Payload = {}
    for line in filter(str.strip, text.split("\n", _MOST_EDITED_FIELDS)):
        name, _, value = (piece.strip() for piece in line.replace("：", ":", 1).partition(":"))
        name = next((known for known in version.payload if known.lower() == name.lower()), name)
        changes[name] = value if isinstance(version.payload.get(name, ""), str) else _typed(value)
    return changes


def _typed(value: str) -> Any:
    try:
        return json.loads(value, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        return value


def _clarify(tx: Transaction, reply: Reply) -> None:
    reading, grant = reply.reading, tx.get(Grant, id=reply.grant.id)
    request = lifecycle.load(tx, grant.request_id or "")
    outcome = decisions.standing(tx, grant, request)
    tail = known_signatures.digest_of(reading.signatures) if reading.signatures else None
    if outcome is None and tail and tail == grant.unclear_tail:
        known_signatures.remember(tx, grant.person, reading.signatures)
        _decide(tx, reply, "approve")
        return
    tx.change(grant, unclear_tail=tail)
    topic = "unreadable" if reading.kind == Kind.UNREADABLE else "unclear"
    tx.audit(f"answer.{topic}", f"person:{grant.person}", request, grant=grant.id, cause=reading.cause)
    if outcome:
        notify.answer_back(
            tx, "receipt", outcome, request, grant, proof="reply", in_reply_to=reply.message_id, detail=None
        )
    else:
        told: dict[str, Any] = {"cause": reading.cause, "text": reading.detail[:_LONGEST_ECHO]}
        notify.answer_back(tx, "clarify", topic, request, grant, in_reply_to=reply.message_id, **told)
