"""The round trip of `signoff enrol`: a test mail whose reply takes a real answer's steps, and decides nothing."""

from dataclasses import asdict, dataclass, field

from gateway.authority import grants
from gateway.core import Gateway
from gateway.notices import notify
from gateway.refusals import Conflict, NotFound
from gateway.replies import remedies, standing_text, steps
from gateway.replies.background import Holder
from gateway.replies.steps import Arrival
from gateway.store.records import Grant, Notice, NoticeFacts
from gateway.store.tables import enrolments
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import (
    NoticeKind,
    Purpose,
    Topic,
)
from inbound.mime import headers
from inbound.mime.screening import Screened
from inbound.replies.scrubbing import scrubbed

LASTS_SECONDS = 7 * 86400
_LONGEST_ECHO = 400


@dataclass(frozen=True)
class Finding:
    """What a reply showed."""

    counts: bool
    cause: str
    remedies: list[str] = field(default_factory=list)
    signature: str | None = None  # All the standing text that was learned.


@dataclass(frozen=True)
class Progress:
    state: str  # queued, sent, undeliverable, expired, failed or enrolled
    finding: Finding | None = None


def start(tx: Transaction, person: str, actor: str) -> None:
    """An earlier test mail stays good, since the person may well answer that one."""
    if tx.config.approvals.read is None:
        raise Conflict("enrol", "no reply could arrive: approvals.read is not set")
    grant = grants.issue_invitation(tx, Purpose.ENROL, person, tx.now + LASTS_SECONDS)
    notify.queue(tx, NoticeKind.ASK, Topic.ENROL, person, None, grant)
    tx.put(enrolments, {"person": person}, grant_id=grant.id, finding=None)
    tx.audit("enrolment.started", actor, tenant=tx.config.people[person].tenant, person=person, grant=grant.id)


def progress(tx: Transaction, person: str) -> Progress:
    if (row := tx.row(enrolments, person=person)) is None:
        raise NotFound("enrol", f"{person} has not been sent a test mail: run this without --status")
    if row.finding:
        return Progress("enrolled" if row.finding["counts"] else "failed", Finding(**row.finding))
    if not _is_live(tx, row.grant_id):
        return Progress("expired")
    notice = tx.get(Notice, recipient=person, kind="ask", grant_id=row.grant_id)
    return Progress(notice.state if notice.state in ("queued", "sent") else "undeliverable")


def _is_live(tx: Transaction, grant_id: str) -> bool:
    return tx.get(Grant, id=grant_id).is_live_at(tx.now)


async def take_reply(gateway: Gateway, holder: Holder, mail: Screened, peer: str | None = None) -> bool:
    """For a reply that has the code of an enrol grant. Gives what handler.handle gives."""
    arrival = Arrival(gateway, mail.raw, peer=peer)
    arrival.mail, arrival.known, grant = mail, holder, holder.grant
    for step in steps.STEPS[steps.STEPS.index(steps.CODE) + 1 :]:
        if reason := await step.check(arrival):
            if step.otherwise == "set-aside":
                return True
            gateway.refusals.add("mail.refused", "anonymous", step.name, arrival.known.person.tenant)
            if await gateway.store.read(_is_live, grant.id):
                finding = Finding(False, scrubbed(reason), [*map(scrubbed, await _remedies(arrival, step))])
                await gateway.store.write(_note, grant, finding)
            return False
    await gateway.store.write(_conclude, arrival)
    return True


async def _remedies(arrival: Arrival, failed: steps.Step) -> list[str]:
    gateway, name, sender = arrival.gateway, arrival.known.grant.person, headers.sole_sender(arrival.mail)
    if failed is steps.RECIPIENT or sender is None or grants.CODE.search(sender):
        return [f"Have them reply straight to {gateway.config.approvals.address}, from one address of their own."]
    alias = [remedies.for_alias(gateway.config, name, sender)] if failed is steps.SENDER else []
    # All that is missing at once, so that an alias with no DKIM does not cost a second round.
    lookup, now = gateway.resolver.text_records, gateway.store.clock()
    return alias + await remedies.for_authentication(gateway.config, name, sender, arrival.mail, lookup, now)


def _note(tx: Transaction, grant: Grant, finding: Finding) -> None:
    if _is_live(tx, grant.id):
        tx.put(enrolments, {"person": grant.person}, grant_id=grant.id, finding=asdict(finding))


def _conclude(tx: Transaction, arrival: Arrival) -> None:
    """The mail asks for "Approve" alone, so all that stands apart from that word and the quote is standing text."""
    grant, reading, proved = arrival.known.grant, arrival.reading, arrival.authentication.cause
    if not _is_live(tx, grant.id):
        return
    if not reading.says_approve or reading.has_remark or reading.missing or reading.cause == "parts-differ":
        cause = f"{proved}, but it reads as {reading.answer or reading.kind}"
        cause += f" ({reading.cause})" if reading.cause else ""
        _note(tx, grant, Finding(False, cause, [remedies.for_wording(reading.detail[:_LONGEST_ECHO])]))
        return
    if reading.may_stand:
        standing_text.remember(tx, grant.person, reading.may_stand)
    _note(tx, grant, Finding(True, proved, signature="\n\n".join(reading.left_over) or None))
    grants.close_invitation(tx, grant.id, used=True)
    tenant = arrival.known.person.tenant
    tx.audit("enrolment.passed", f"person:{grant.person}", tenant=tenant, by=arrival.authentication.facts["by"])
    told = NoticeFacts(remembered=reading.left_over, in_reply_to=arrival.message_id)
    notify.queue(tx, NoticeKind.RECEIPT, Topic.ENROLLED, grant.person, None, grant, **told)
