"""Checks each Sent folder against the executions: the one view of what left that does not come from the sender."""

import asyncio
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from gateway.core import Gateway
from gateway.mailroom import mail_queue
from gateway.mailroom.following import Follower
from gateway.reconciler import bookmarks, coverage, findings, mail_keys, sent_mail, stored_runs, trials
from gateway.reconciler.findings import Finding
from gateway.reconciler.sent_mail import SentMail
from gateway.store import tables
from gateway.store.records import Request, Version
from gateway.store.tables import reconciled
from gateway.store.transaction import Transaction
from inbound.sources.interface import Entry, MailboxUnavailable

_MOST_CANDIDATES = 50
_DIFFERS = "a sent mail differs from the approved version in"
_RECORDS_LOST = "a mail left after the backup that was restored, so its records are gone; see that it is not sent again"


def begin_watch(tx: Transaction, mailbox: str) -> float:
    """Gives the time of the first look. Mail from before that, or from before it was `exclusive`, is no finding."""
    name = bookmarks.of_mailbox(mailbox)
    bookmark, exclusive = bookmarks.get(tx, name), tx.config.mailboxes[mailbox].exclusive
    since: float = bookmark.get("since", tx.now)
    exclusive_since = (bookmark.get("exclusive_since") or tx.now) if exclusive else None
    bookmarks.move(tx, name, since=since, exclusive_since=exclusive_since)
    return since


async def check(gateway: Gateway, mailbox: str) -> None:
    """One pass. May raise MailboxUnavailable."""
    store, name = gateway.store, bookmarks.of_mailbox(mailbox)
    since, reader = await store.write(begin_watch, mailbox), gateway.readers.of(mailbox)
    handle, skipped = partial(_handle, gateway, mailbox), partial(_skipped, gateway, mailbox)
    try:
        if reader is None or not await reader.has("sent"):
            await store.write(bookmarks.move, name, no_folder=True)
            return
        await Follower(gateway, name, reader, "sent", handle, store.clock() - since, skipped).run_once()
        await trials.compare_answered(store, reader, mailbox)
    except MailboxUnavailable as error:
        await store.write(bookmarks.move, name, fault=str(error))
        raise
    if not await store.read(mail_queue.waiting, name):
        await store.write(bookmarks.move, name, at=store.clock(), fault=None, no_folder=False)


async def _handle(gateway: Gateway, mailbox: str, entry: Entry, raw: bytes) -> None:
    mail = await asyncio.to_thread(sent_mail.read, raw)
    # An execution is stored before its mail leaves, so after this even a send in flight is known.
    await stored_runs.check_new(gateway.store)
    named = await gateway.store.read(_named, mail)
    if named is None:
        fitting = await gateway.store.read(_fitting, mailbox, mail)
        await gateway.store.write(_account_for_unnamed, mailbox, entry, mail, fitting)
    elif fault := await gateway.store.read(_fault, mailbox, named, mail):
        await gateway.store.write(_report, mailbox, entry, mail, named, fault)
    else:
        await gateway.store.write(_account_for_copy, mailbox, entry, mail, named)


async def _skipped(gateway: Gateway, mailbox: str, entry: Entry, cause: str) -> None:
    """Signoff sends nothing too large to read back."""
    await gateway.store.write(_account_for_unnamed, mailbox, entry, SentMail(entry.id), [])


def _named(tx: Transaction, mail: SentMail) -> str | None:
    """The id of the request that the mail claims to be, by Signoff's header or by its Message-ID."""
    if mail.names_request or not mail.message_id:
        return mail.names_request
    tries = tx.rows(tables.executions, reference=mail.message_id)
    return next((row.request_id for row in tries if row.outcome != "drafted"), None)


def _ran(tx: Transaction, request_id: str) -> Version | None:
    """The version that was handed over for sending."""
    tries = tx.rows(tables.executions, request_id=request_id) if request_id.isascii() else []
    sent = [row for row in tries if row.mode not in ("shadow", "draft-only")]
    if not sent:
        return None
    return tx.find(Version, request_id=request_id, number=max(sent, key=lambda row: row.attempt).version)


def _fault(tx: Transaction, mailbox: str, request_id: str, mail: SentMail) -> str | None:
    version = _ran(tx, request_id)
    if version is None or version.mailbox is None or version.content["tenant"] != tx.config.mailboxes[mailbox].tenant:
        return "a sent mail bears Signoff's mark, and no execution sent it"
    differing = mail.differences(version)
    return f"{_DIFFERS}: {', '.join(differing)}" if differing else None


def _fitting(tx: Transaction, mailbox: str, mail: SentMail) -> list[str]:
    """Requests that could account for it: sends of this very content first, then drafts, which people may edit."""
    keys = [reconciled.c.envelope == mail_keys.envelope(mailbox, mail.recipients["to"], mail.subject)]
    keys += [reconciled.c.thread == mail_keys.thread(mailbox, mail.answers)] if mail.answers else []
    free = sa.or_(reconciled.c.filed_as.is_(None), reconciled.c.filed_as == mail.identity)
    query = sa.select(reconciled.c.request_id).where(sa.or_(*keys), free).order_by(reconciled.c.request_id.desc())
    ids = tx.execute(query.limit(_MOST_CANDIDATES)).scalars().all()
    drafts = [key for key in ids if tx.row(tables.executions, request_id=key, mode="draft-only")]
    return [key for key in ids if not _fault(tx, mailbox, key, mail)] + drafts


def _take(tx: Transaction, request_ids: list[str], mail: SentMail) -> bool:
    """A request accounts for one mail under a Message-ID that the provider or a mail app gave."""
    filed = {key: row.filed_as for key in request_ids if (row := tx.row(reconciled, request_id=key))}
    free = [key for key, identity in filed.items() if identity is None]
    if mail.identity in filed.values():
        return True
    return bool(free and tx.update(reconciled, {"request_id": free[0]}, filed_as=mail.identity))


def _account_for_copy(tx: Transaction, mailbox: str, entry: Entry, mail: SentMail, request_id: str) -> None:
    """One send may be filed twice: once by Signoff, and once by the provider."""
    if (row := tx.row(reconciled, request_id=request_id)) is None:
        return
    place = "own_copy" if mail.is_own_copy else "filed_as"
    if getattr(row, place) is None:
        tx.update(reconciled, {"request_id": request_id}, **{place: mail.sending})
    elif getattr(row, place) != mail.sending:
        mail = replace(mail, identity=mail.sending)
        _report(tx, mailbox, entry, mail, request_id, "the Sent folder holds a second mail for one approval")


def _account_for_unnamed(tx: Transaction, mailbox: str, entry: Entry, mail: SentMail, fitting: list[str]) -> None:
    if _take(tx, fitting, mail):
        return
    exclusive_since = bookmarks.get(tx, bookmarks.of_mailbox(mailbox))["exclusive_since"]
    if exclusive_since and entry.received_at >= exclusive_since:
        _report(tx, mailbox, entry, mail, None, f"the mailbox {mailbox} is exclusive, and sent a mail with no request")
    elif mail.answers:
        trials.note_answer(tx, mail_keys.thread(mailbox, mail.answers), entry.id)


def _report(tx: Transaction, mailbox: str, entry: Entry, mail: SentMail, request_id: str | None, cause: str) -> None:
    tenant = tx.config.mailboxes[mailbox].tenant
    request = tx.find(Request, id=request_id, tenant=tenant) if request_id and request_id.isascii() else None
    actions = [request.action] if request else coverage.actions_of(tx.config, mailbox)
    # A mail that is the changed form of a recorded send is that send, and one finding with any about its rows.
    is_recorded = request is not None and cause.startswith(_DIFFERS)
    subject = request.id if request and is_recorded else f"{mailbox} {mail.identity}"
    where = (request.id if request else None, mailbox, entry.id)
    finding = Finding(subject, tenant, actions, cause, not is_recorded, *where)
    if not is_recorded and _is_in_lost_period(tx, entry.received_at):
        finding = replace(finding, cause=_RECORDS_LOST, is_counted=False)
    findings.add(tx, finding)


def _is_in_lost_period(tx: Transaction, at: float) -> bool:
    """Between the last event of a backup and its restore."""
    audit = tables.audit.c
    restores = sa.select(audit.seq, audit.at).where(audit.event == "recovered", audit.at >= at)
    for seq, restored_at in tx.execute(restores).all():
        before = sa.select(audit.at).where(audit.seq < seq, audit.at < restored_at).order_by(audit.seq.desc())
        if (tx.execute(before.limit(1)).scalar() or 0) <= at:
            return True
    return False
