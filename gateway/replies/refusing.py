"""A mail that had a real code and failed a check. The operator can look it up, and the approver hears of it once."""

from gateway.authority import decisions, lifecycle
from gateway.core import Gateway
from gateway.notices import notify
from gateway.replies.background import Holder
from gateway.store.records import Grant
from gateway.store.tables import refused_replies
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import NoticeKind, Topic
from inbound.replies.scrubbing import scrubbed

MOST_AUDITED_PER_GRANT = 10
_LONGEST_REASON = 500


async def refuse(gateway: Gateway, known: Holder, step: str, reason: str, alert: bool) -> None:
    # The reason names what the mail's writer chose, such as a signing domain.
    reason = lifecycle.storable_detail(scrubbed(reason)[:_LONGEST_REASON]) or ""
    # Asked first without the writer's lock, so that a flood with one leaked code costs no commits.
    anything_due = any(await gateway.store.read(_due, known.grant, alert))
    if not (anything_due and await gateway.store.write(_record, known.grant.id, step, reason, alert)):
        gateway.refusals.add("mail.refused", "anonymous", step, known.person.tenant)


def _due(tx: Transaction, grant: Grant, alert: bool) -> tuple[bool, bool]:
    """Whether to audit this refusal, and whether to alert."""
    earlier = tx.row(refused_replies, grant_id=grant.id)
    audit = earlier is None or earlier.audited < MOST_AUDITED_PER_GRANT
    return audit, alert and not (earlier and earlier.alerted) and _is_live(tx, grant)


def _is_live(tx: Transaction, grant: Grant) -> bool:
    if grant.request_id is None:
        return grant.is_live_at(tx.now)
    return decisions.why_closed(tx, grant, lifecycle.find(tx, grant.request_id)) is None


def _record(tx: Transaction, grant_id: str, step: str, reason: str, alert: bool) -> bool:
    grant = tx.get(Grant, id=grant_id)
    request = lifecycle.find(tx, grant.request_id) if grant.request_id else None
    audit, alert = _due(tx, grant, alert)
    earlier = tx.row(refused_replies, grant_id=grant.id)
    audited, alerted = (earlier.audited, earlier.alerted) if earlier else (0, False)
    tx.put(refused_replies, {"grant_id": grant.id}, audited=audited + audit, alerted=alerted or alert, at=tx.now)
    if audit:
        tenant = tx.config.people[grant.person].tenant
        tx.audit("mail.refused", "anonymous", request, tenant=tenant, person=grant.person, step=step, reason=reason)
    if alert:
        notify.queue(tx, NoticeKind.ALERT, Topic.UNVERIFIED, grant.person, request, grant, cause=reason)
    return audit
