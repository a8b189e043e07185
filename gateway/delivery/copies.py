"""Files the copies of sent mail whose first try failed, or was cut short by a crash."""

import functools

from gateway.authority import lifecycle
from gateway.core import Gateway
from gateway.providers import filing, orders
from gateway.store import tables
from gateway.store.queues import SENT_COPIES
from gateway.store.transaction import Transaction
from gateway.store.workers import Worker, keeping_lease
from outbound.targets.interface import NotDone, Order, Result


async def file_copies(gateway: Gateway) -> None:
    await Worker(gateway.store, SENT_COPIES, functools.partial(_file, gateway), gateway.stopping).run_once()


async def _file(gateway: Gateway, request_id: str) -> None:
    if await gateway.store.write(SENT_COPIES.take, request_id):
        with keeping_lease(gateway.store, SENT_COPIES, request_id):
            result = await _try(gateway, request_id)
        await gateway.store.write(filing.settle, request_id, result)


async def _try(gateway: Gateway, request_id: str) -> Result:
    (copy,) = await gateway.store.read(lambda tx: tx.rows(tables.unfiled_mail, request_id=request_id))
    if (sent := gateway.targets.filing(copy.mailbox)) is None:
        return NotDone("the config no longer has Signoff file it", temporary=False)
    if (order := await gateway.store.read(_order, request_id)) is None:
        return NotDone("an attachment is no longer stored", temporary=False)
    return await sent.file_again(order, copy.sent_at)


def _order(tx: Transaction, request_id: str) -> Order | None:
    request = lifecycle.find(tx, request_id)
    return orders.with_attachments(tx, request, lifecycle.current(tx, request))
