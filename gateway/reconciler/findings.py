"""Fail-opens that the reconciler has found, and what an operator says of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from gateway.authority import lifecycle, pauses
from gateway.keyring import digest
from gateway.notices import notify
from gateway.refusals import Conflict, NotFound
from gateway.store.records import Request
from gateway.store.tables import findings
from gateway.store.transaction import Row, Transaction
from gateway.store.vocabulary import Topic


@dataclass(frozen=True)
class Finding:
    subject: str  # What left. One subject is one finding, however often it is seen.
    tenant: str
    actions: list[str]
    cause: str  # Holds no text from a mail or a payload.
    unrecorded: bool  # The sender knows nothing of it, so it is not yet among those that reached the world.
    request_id: str | None = None
    mailbox: str | None = None
    message_id: str | None = None  # The reading interface's id, in the Sent folder.
    is_counted: bool = True  # Not if nobody can know whether it had authority.

    @property
    def id(self) -> str:
        return f"find_{digest(self.subject)[:16]}"


def add(tx: Transaction, finding: Finding) -> None:
    """Counts it and pauses the action. The owner is alerted once, not for each of a run of findings."""
    if tx.row(findings, id=finding.id):
        return
    request = tx.find(Request, id=finding.request_id) if finding.request_id else None
    about = {"request_id": finding.request_id, "mailbox": finding.mailbox, "message_id": finding.message_id}
    facts = {"finding": finding.id, "actions": finding.actions, "cause": finding.cause}
    tx.audit("fail-open.found", lifecycle.SYSTEM, request, tenant=finding.tenant, mailbox=finding.mailbox, **facts)
    for action in finding.actions or [""]:
        scope = f"action:{action}" if action else f"mailbox:{finding.mailbox}"
        is_paused = scope in pauses.paused(tx)
        if not is_paused or not unresolved(tx, action):
            notify.alert_owner(tx, action, Topic.FAIL_OPEN, request, cause=finding.cause)
        if not is_paused:
            pauses.pause(tx, scope, lifecycle.SYSTEM, f"fail-open {finding.id}")
        own = {"id": finding.id, "action": action, "tenant": finding.tenant}
        tx.insert(findings, **own, **about, cause=finding.cause, found_at=tx.now)
        tx.count(finding.tenant, action, "fail_open", int(finding.is_counted))
        tx.count(finding.tenant, action, "reached", int(finding.is_counted and finding.unrecorded))


def unresolved(tx: Transaction, action: str) -> int:
    query = sa.select(sa.func.count()).where(findings.c.resolved_at.is_(None), findings.c.action == action)
    count: int = tx.execute(query).scalar_one()
    return count


def newest(tx: Transaction, tenant: str | None = None, resolved_too: bool = False, most: int = 100) -> Sequence[Row]:
    query = findings.select().order_by(findings.c.found_at.desc(), findings.c.id).limit(most)
    if tenant:
        query = query.where(findings.c.tenant == tenant)
    return tx.execute(query if resolved_too else query.where(findings.c.resolved_at.is_(None))).all()


def resolve(tx: Transaction, finding_id: str, actor: str, reason: str, tenant: str | None = None) -> list[str]:
    """Gives its actions. It stays in the count, and they stay paused until someone resumes them."""
    rows = tx.rows(findings, id=finding_id) if finding_id.isascii() and finding_id.isprintable() else []
    if not rows or tenant not in (None, rows[0].tenant):
        raise NotFound("not-found", "there is no such finding")
    if not reason.strip():
        raise Conflict("reason", "a resolution needs a reason")
    if rows[0].resolved_at is not None:
        raise Conflict("state", f"{rows[0].resolved_by} has resolved it already")
    said = lifecycle.storable_detail(reason)
    tx.update(findings, {"id": finding_id}, resolved_at=tx.now, resolved_by=actor, resolution=said)
    request = tx.find(Request, id=rows[0].request_id) if rows[0].request_id else None
    tx.audit("fail-open.resolved", actor, request, tenant=rows[0].tenant, finding=finding_id, reason=said)
    return [row.action for row in rows if row.action]
