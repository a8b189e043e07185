"""Reads replies from the approvals mailbox, where no listener receives them."""

import asyncio

from gateway.core import Gateway
from gateway.mailroom.following import Follower
from gateway.replies import handler
from inbound.sources.interface import Entry

CONSUMER = "approvals"

# A reply may have come before the mailbox is first read. Years of older mail are not gone through.
_LOOK_BACK_SECONDS = 14 * 86400


async def read_replies(gateway: Gateway) -> None:
    async def handle(entry: Entry, raw: bytes) -> None:
        await handler.handle(gateway, raw, None)

    read = gateway.config.approvals.read
    if read and not read.listen and (reader := gateway.readers.of_approvals()):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Follower(gateway, CONSUMER, reader, "inbox", handle, _LOOK_BACK_SECONDS).run())
            # A one-word reply with a code looks like spam. It must pass the same checks wherever it lands.
            tasks.create_task(Follower(gateway, f"{CONSUMER}:junk", reader, "junk", handle, _LOOK_BACK_SECONDS).run())
