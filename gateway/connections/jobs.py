"""Background work on mailboxes."""

import asyncio

from gateway.approvals import files, lifecycle
from gateway.connections import filing, mail_queue
from gateway.connections.following import Follower
from gateway.core import Gateway
from gateway.execution import claiming
from gateway.jobs import Job
from gateway.replies import handler
from gateway.store.transaction import Transaction
from inbound.sources.interface import Entry
from outbound.targets.interface import Order

CONSUMER = "approvals"
# A reply may have come before the mailbox is first read. Years of older mail are not gone through.
_LOOK_BACK_SECONDS = 14 * 86400


async def read_replies(gateway: Gateway) -> None:
    """From the approvals mailbox, where no listener receives them."""

    async def handle(entry: Entry, raw: bytes) -> None:
        await handler.handle(gateway, raw, None)

    read = gateway.config.approvals.read
    if read and not read.listen and (reader := gateway.readers.of_approvals()):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Follower(gateway, CONSUMER, reader, "inbox", handle, _LOOK_BACK_SECONDS).run())
            # A one-word reply with a code looks like spam. It must pass the same checks wherever it lands.
            tasks.create_task(Follower(gateway, f"{CONSUMER}:junk", reader, "junk", handle, _LOOK_BACK_SECONDS).run())


async def file_copies(gateway: Gateway) -> None:
    """Those whose first try failed, or was cut short by a crash."""
    store = gateway.store

    async def file_due(mailbox: str) -> None:
        while row := await store.write(filing.lease_one, mailbox):
            sent, order = gateway.targets.filing(mailbox), await store.read(_order, row.request_id)
            if sent and order:
                await sent.file_again(order, row.sent_at)
            else:
                cause = "an attachment is no longer stored" if sent else "the config no longer has Signoff file it"
                await store.write(filing.give_up, row.request_id, cause)

    async with asyncio.TaskGroup() as tasks:
        for mailbox in await store.read(filing.mailboxes_due):
            tasks.create_task(file_due(mailbox))


def _order(tx: Transaction, request_id: str) -> Order | None:
    request = lifecycle.find(tx, request_id)
    return files.attached(tx, claiming.order_of(tx, request, lifecycle.current(tx, request)))


async def forget_old_mail(gateway: Gateway) -> None:
    while await gateway.store.write(mail_queue.forget_some):
        pass


JOBS = [
    Job("approvals mailbox", "inbound", 2, read_replies),
    Job("sent copies", "sender", 2, file_copies),
    Job("followed mail", "inbound", 3600, forget_old_mail),
]
