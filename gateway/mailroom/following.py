"""Hands each new mail of a folder to a consumer, at least once, across restarts and machines.

The cursor moves only once the new mail is queued. Each mail is then leased, handled and retried on its own, so that
one that fails holds up no other.
"""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from gateway.core import Gateway
from gateway.mailroom import mail_queue
from gateway.mailroom.mail_queue import Finished
from gateway.store.queues import backoff
from gateway.store.workers import Worker, keeping_lease
from inbound.sources.interface import Entry, Folder, MailboxUnavailable, Reader, TooLarge

log = logging.getLogger(__name__)

Handle = Callable[[Entry, bytes], Awaitable[object]]
Skipped = Callable[[Entry, str], Awaitable[object]]

MOST_TRIES = 870  # With the queue's backoff, so many tries take three days.
_LOOK_EVERY_SECONDS = 60  # The folder is read this often even if the reader announces nothing.


@dataclass
class Follower:
    gateway: Gateway
    consumer: str  # The cursor and the queue are stored under this name, so each consumer and folder needs its own.
    reader: Reader
    folder: Folder
    handle: Handle  # An exception means "try this mail again later".
    look_back: float = 0  # At the very first look, mail of the last so many seconds counts as new.
    skipped: Skipped | None = None  # It is told of each mail that is too large or was given up, and why.

    async def run_once(self) -> None:
        """Queues what is new, and handles what is due. May raise MailboxUnavailable."""
        await self.take_in()
        await self._worker().run_once()

    async def run(self) -> None:
        """Runs until it is cancelled. It outlasts a mailbox that is away, but a database that is away may end it."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch())
            tasks.create_task(self._worker().run())

    def _worker(self) -> Worker:
        return Worker(self.gateway.store, mail_queue.queue_of(self.consumer), self._work, self.gateway.stopping)

    async def _watch(self) -> None:
        failures = 0
        while True:
            try:
                cursor = await self.take_in()
                if self.folder == "inbox":
                    await self.reader.wait(_LOOK_EVERY_SECONDS, cursor)
                else:
                    await asyncio.sleep(_LOOK_EVERY_SECONDS)
                failures = 0
            except MailboxUnavailable as error:
                log.warning("%s cannot read its mailbox: %s", self.consumer, error)
                await asyncio.sleep(min(2**failures, _LOOK_EVERY_SECONDS))
                failures += 1

    async def take_in(self) -> str:
        """Queues what is new, and returns the cursor."""
        store = self.gateway.store
        known = await store.read(mail_queue.cursor_of, self.consumer)
        entries, cursor = await self.reader.changes(known.cursor if known else None, self.folder)
        if known:
            until = known.passed_over_until
            new = [entry for entry in entries if not (entry.may_be_old and 0 < entry.received_at <= until)]
        else:
            start = store.clock() - self.look_back
            new = [entry for entry in entries if self.look_back and entry.received_at > start]
            # The limit is taken from the mails themselves, because the mailbox's clock may be behind ours.
            until = max((entry.received_at for entry in entries if entry.received_at <= start), default=0)
        if new or not known or cursor != known.cursor:
            await mail_queue.add(store, self.consumer, new, cursor=cursor, passed_over_until=until)
        return cursor

    async def _work(self, message_id: str) -> None:
        store, queue = self.gateway.store, mail_queue.queue_of(self.consumer)
        entry, tries = await store.read(mail_queue.taken, self.consumer, message_id)
        try:
            with keeping_lease(store, queue, message_id):
                finished = await self._try(entry, tries)
        except Exception as error:
            # Only the type is logged, since an exception's text may quote the mail.
            cause = str(error) if isinstance(error, MailboxUnavailable) else type(error).__name__
            log.warning("%s will try the mail %s again: %s", self.consumer, message_id, cause)
            await store.write(queue.put_off, message_id, backoff(tries))
        else:
            await store.write(mail_queue.finish, self.consumer, message_id, finished)

    async def _try(self, entry: Entry, tries: int) -> Finished:
        if tries > MOST_TRIES:
            return await self._skip(entry, "it could not be handled in three days")
        try:
            raw = await self.reader.fetch(entry.id, self.folder)
        except TooLarge as error:
            return await self._skip(entry, str(error))
        if raw is None:
            return Finished()
        digest = await asyncio.to_thread(lambda: hashlib.sha256(raw.replace(b"\r\n", b"\n")).hexdigest())
        if not (entry.may_be_old and await self.gateway.store.read(mail_queue.was_handled, self.consumer, digest)):
            await self.handle(entry, raw)
        return Finished(digest=digest)

    async def _skip(self, entry: Entry, cause: str) -> Finished:
        if self.skipped:
            await self.skipped(entry, cause)
        return Finished(skipped_for=cause)
