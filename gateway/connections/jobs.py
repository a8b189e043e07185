"""Reads the approvers' replies from the approvals mailbox, where no listener receives them."""

from gateway.connections.following import Follower
from gateway.core import Gateway
from gateway.jobs import Job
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
        await Follower(gateway, CONSUMER, reader, "inbox", handle, _LOOK_BACK_SECONDS).run()


JOBS: list[Job] = [Job("approvals mailbox", "inbound", 2, read_replies)]
