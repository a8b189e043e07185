"""The one way in for mail to the approvals address, whether it came over SMTP or was read from a mailbox."""

import hashlib
from dataclasses import asdict

from gateway.approvals import decisions, grants, lifecycle, notify
from gateway.approvals.decisions import Answer
from gateway.config.values import domain_of
from gateway.core import Gateway
from gateway.store import tables
from gateway.store.records import Grant
from gateway.store.transaction import Transaction
from inbound.auth import dkim
from inbound.mime import headers
from inbound.mime.screening import Screened, Unreadable, screen
from inbound.replies import reading


async def handle(gateway: Gateway, raw: bytes, envelope_sender: str | None = None) -> bool:
    """True once the mail's effect is stored, False if it is refused for good. An exception means "try again".

    `envelope_sender` is None for mail that was read from the approvals mailbox and not handed over by SMTP.
    """
    try:
        mail = screen(raw)
    except Unreadable:
        gateway.refusals.add("mail.refused", "anonymous", "screening")
        return False
    if reading.kind_of(mail) != "reply":
        return True
    codes = grants.codes_in(headers.subject(mail))
    grant = await gateway.store.read(grants.by_code, codes.pop()) if len(codes) == 1 else None
    if grant is None or grant.person not in gateway.config.people:
        gateway.refusals.add("mail.refused", "anonymous", "unknown-code")
        return False
    person, sender = gateway.config.people[grant.person], headers.sole_sender(mail)
    signature = None
    if (
        sender
        and sender in person.addresses
        and gateway.config.approvals.address in headers.addresses(mail, "to", "cc")
    ):
        signers = {domain_of(sender), *person.signers}
        found = await dkim.check(mail, signers.__contains__, gateway.resolver.text_records, gateway.store.clock())
        signature = dkim.passing(found)
    if signature is None:
        gateway.refusals.add("mail.refused", "anonymous", "authentication")
        return False
    await gateway.store.write(_apply, grant, mail, signature, reading.read(mail))
    return True


def _apply(tx: Transaction, grant: Grant, mail: Screened, signature: dkim.Signature, read: reading.Reading) -> None:
    digest = hashlib.sha256(mail.body + mail.value("date").encode()).hexdigest()
    if tx.row(tables.handled_mail, grant_id=grant.id, digest=digest):
        return
    tx.insert(tables.handled_mail, grant_id=grant.id, digest=digest, at=tx.now)
    if read.answer == "unclear":
        notify.answer_back(tx, "clarify", "unclear", lifecycle.load(tx, grant.request_id or ""), grant)
    else:
        decisions.decide(tx, grant.id, Answer(read.answer, "reply", facts=asdict(signature), evidence=mail.raw))
