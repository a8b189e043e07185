"""Background work."""

import asyncio

from gateway.core import Gateway
from gateway.jobs import Job
from gateway.mailroom import retention, workflows


async def follow_mailboxes(gateway: Gateway) -> None:
    async with asyncio.TaskGroup() as tasks:
        for follower in workflows.followers(gateway):
            tasks.create_task(follower.run())


JOBS = [Job("workflows", "inbound", 5, follow_mailboxes), Job("retention", "inbound", 600, retention.enforce)]
