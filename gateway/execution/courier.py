"""Delivers the gateway's own mails and callbacks, at least once: a second copy does no harm, a lost one does."""

import asyncio
import functools
import logging
import zlib
from datetime import UTC, datetime
from typing import NamedTuple

from gateway.approvals import asking, letters, lifecycle
from gateway.config.values import ConfigError
from gateway.connections.targets import WEBHOOK_SECONDS, webhook_key
from gateway.core import Gateway
from gateway.execution.pump import LEASE_SECONDS, Pump, backoff
from gateway.keyring import Keyring
from gateway.store import tables
from gateway.store.records import Grant, Notice
from gateway.store.transaction import Transaction
from outbound.notices.rendering import render
from outbound.notices.summary import Letter
from outbound.targets import webhook
from outbound.targets.interface import Done, NotDone, Result

log = logging.getLogger(__name__)

GIVE_UP_SECONDS = 3 * 86400
UNDELIVERABLE_AT_TRY = 10  # About eight minutes in; it is still tried after that.


class _Mail(NamedTuple):
    recipient: str
    raw: bytes
    fingerprint: bytes | None


class Courier:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._store = gateway, gateway.store
        self._leased: set[str] = set()

    async def run(self) -> None:
        await Pump(self._gateway, "courier", tables.notices, self.handle, lambda: list(self._leased)).run()

    async def handle(self, notice_id: str) -> None:
        notice = await self._store.glance(lambda tx: tx.get(Notice, id=notice_id))
        try:
            if notice.kind == "callback":
                await self._call_back(notice)
            else:
                await self._mail(notice)
        finally:
            self._leased.discard(notice_id)

    async def _take(self, notice: Notice, fingerprint: bytes | None = None) -> bool:
        if taken := await self._store.jot(_lease, notice.id, fingerprint):
            self._leased.add(notice.id)
        return taken

    async def _settle(self, notice: Notice, result: Result) -> None:
        self._leased.discard(notice.id)
        await self._store.jot(_settle, notice.id, result)

    async def _mail(self, notice: Notice) -> None:
        store, has_draft = self._store, notice.topic == "draft"
        letter = await (store.read if has_draft else store.glance)(letters.letter_of, notice)
        if letter is None:
            await store.write(_drop, notice.id)
            return
        write = functools.partial(_written, letter, store.keyring())
        mail = write() if notice.kind == "receipt" and not has_draft else await asyncio.to_thread(write)
        if isinstance(mail, NotDone):
            await self._settle(notice, mail)
        elif await self._take(notice, mail.fingerprint):
            await self._settle(notice, await self._gateway.targets.send_notice(mail.recipient, mail.raw))

    async def _call_back(self, notice: Notice) -> None:
        agent = self._gateway.config.agents.get(notice.recipient)
        if agent is None or agent.callback is None:
            await self._store.write(_drop, notice.id)
        elif await self._take(notice):
            data = {"id": notice.request_id, "action": notice.facts["action_name"], "state": notice.topic}
            data |= {"version": notice.version, "detail": notice.facts["detail"]}
            at = datetime.fromtimestamp(notice.created_at, UTC).isoformat()
            body = {"type": f"request.{notice.topic}", "timestamp": at, "data": data}
            try:
                key = webhook_key(agent.callback.secret)
            except ConfigError as error:
                await self._settle(notice, NotDone(str(error), temporary=True))
                return
            result = await webhook.post(self._gateway.http, agent.callback.url, key, notice.id, body, WEBHOOK_SECONDS)
            await self._settle(notice, result)


def _written(letter: Letter, keyring: Keyring) -> _Mail | NotDone:
    try:
        sent = render(letter)
    except Exception:
        log.exception("a notice could not be written", extra={"notice": letter.id})
        return NotDone("the mail could not be written", temporary=False)
    text = f"{sent.plain}\0{sent.html}\0{sent.subject}".encode()  # A notice shows a NUL as text, so it holds none.
    return _Mail(letter.reader.address, sent.raw, keyring.seal(zlib.compress(text, 1)) if letter.offer else None)


def _drop(tx: Transaction, notice_id: str) -> None:
    tx.update(tables.notices, {"id": notice_id}, state="dropped", due_at=None)


def _lease(tx: Transaction, notice_id: str, fingerprint: bytes | None) -> bool:
    """The text is kept before it leaves, since a reply that quotes it may come before the server's 250."""
    notice = tx.get(Notice, id=notice_id)
    if notice.due_at is None or notice.due_at > tx.now:
        return False
    tx.change(notice, due_at=tx.now + LEASE_SECONDS, tries=notice.tries + 1, fingerprint=fingerprint)
    return True


def _settle(tx: Transaction, notice_id: str, result: Result) -> None:
    notice = tx.get(Notice, id=notice_id)
    if isinstance(result, Done):
        # A bounce may have come first.
        bounced = notice.state == "failed" and notice.tries <= UNDELIVERABLE_AT_TRY
        tx.change(notice, state="failed" if bounced else "sent", due_at=None)
        return
    for_good = isinstance(result, NotDone) and not result.temporary
    if for_good or tx.now > notice.created_at + GIVE_UP_SECONDS:
        tx.change(notice, state="failed", due_at=None)
        request = lifecycle.find(tx, notice.request_id) if notice.request_id else None
        tx.audit("notice.failed", lifecycle.SYSTEM, request, kind=notice.kind, to=notice.recipient, cause=result.cause)
    else:
        log.warning("a notice is delayed: %s", result.cause, extra={"request_id": notice.request_id})
        tx.change(notice, due_at=tx.now + backoff(notice.tries))
    if notice.kind == "ask" and notice.request_id and (for_good or notice.tries == UNDELIVERABLE_AT_TRY):
        asking.undeliverable(tx, tx.get(Grant, id=notice.grant_id), result.cause)
