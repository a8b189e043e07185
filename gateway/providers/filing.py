"""Puts copies of sent mail into the Sent folder. Whatever happens here, the mail was sent, and is not sent again.

A copy is in the Sent folder, or noted in the database, before the send's result is stored. So no crash loses one.
"""

import asyncio
import logging

import sqlalchemy as sa

from gateway.authority.lifecycle import SYSTEM
from gateway.providers.interface import SearchableFolder
from gateway.store.records import Request
from gateway.store.store import Store
from gateway.store.tables import unfiled_mail
from gateway.store.transaction import DAY, Transaction
from outbound.targets.composing import own_copy
from outbound.targets.folders import MailFolder
from outbound.targets.interface import Done, NotDone, Order, Result

log = logging.getLogger(__name__)

TRIED_FOR_SECONDS = 3 * DAY
FIRST_TRY_SECONDS = 300  # After this long, the first try is taken for dead and the copy is due again.
_LONGEST_PAUSE_SECONDS = 300
_HEAD_START_SECONDS = 0.5
_AT_CLOSE_SECONDS = 5


class Filing:
    """Files the copies of one mailbox. `delivery.copies` tries again those that are left in the database."""

    def __init__(self, store: Store, mailbox: str, sent: MailFolder) -> None:
        self._store, self._mailbox, self._sent = store, mailbox, sent
        self._tasks: set[asyncio.Task[None]] = set()

    async def file(self, order: Order, sent_at: float) -> None:
        """Makes the first try. A slow one goes on in the background, so that the send's result is stored at once."""
        first = asyncio.create_task(self._add(order, sent_at))
        await asyncio.wait([first], timeout=_HEAD_START_SECONDS)
        if first.done() and isinstance(first.result(), Done):
            return
        try:
            await self._store.write(_note_unfiled, order.request_id, self._mailbox, sent_at)
        except sa.exc.SQLAlchemyError:
            log.exception("the copy for Sent cannot be noted", extra={"request_id": order.request_id})

        async def finish() -> None:
            await self._store.write(settle, order.request_id, await first)

        self._tasks.add(task := asyncio.create_task(finish()))
        task.add_done_callback(self._tasks.discard)

    async def file_again(self, order: Order, sent_at: float) -> Result:
        """Looks in the folder first where it can, because an earlier try may have arrived without an answer."""
        is_there = isinstance(self._sent, SearchableFolder) and await self._sent.holds(order)
        return Done() if is_there else await self._add(order, sent_at)

    async def _add(self, order: Order, sent_at: float) -> Result:
        result = await self._sent.add(await asyncio.to_thread(own_copy, order, sent_at))
        if not isinstance(result, Done):
            log.warning("the sent mail is not filed in Sent: %s", result.cause, extra={"request_id": order.request_id})
        return result

    async def aclose(self) -> None:
        if self._tasks:
            _, unfinished = await asyncio.wait(self._tasks, timeout=_AT_CLOSE_SECONDS)
            for task in unfinished:
                task.cancel()


def _note_unfiled(tx: Transaction, request_id: str, mailbox: str, sent_at: float) -> None:
    tx.put(
        unfiled_mail, {"request_id": request_id}, mailbox=mailbox, sent_at=sent_at, due_at=tx.now + FIRST_TRY_SECONDS
    )


def settle(tx: Transaction, request_id: str, result: Result) -> None:
    """Stores the result of a try: the copy is filed, given up, or due again after a pause that grows."""
    if (row := tx.row(unfiled_mail, request_id=request_id)) is None:
        return
    waited = tx.now - row.sent_at
    if isinstance(result, Done):
        tx.delete(unfiled_mail, request_id=request_id)
    elif waited > TRIED_FOR_SECONDS or (isinstance(result, NotDone) and not result.temporary):
        tx.delete(unfiled_mail, request_id=request_id)
        tx.audit("mail.not-filed", SYSTEM, tx.get(Request, id=request_id), cause=result.cause[:300])
    else:
        tx.update(unfiled_mail, {"request_id": request_id}, due_at=tx.now + min(max(waited, 1), _LONGEST_PAUSE_SECONDS))
