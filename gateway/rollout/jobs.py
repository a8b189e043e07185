"""The reconciler's and the demotion's timers."""

import asyncio
import logging

from gateway.core import Gateway
from gateway.jobs import Job
from gateway.rollout import reconciler, sent_folders, stored_runs

log = logging.getLogger(__name__)

ROUND_SECONDS = 5
_REMOTE_SECONDS = 30  # Providers limit calls.


async def _check_records(gateway: Gateway) -> None:
    await stored_runs.check_new(gateway.store)
    await stored_runs.check_history(gateway.store)


async def _watch_sent_folders(gateway: Gateway) -> None:
    """Each at its own pace, so that a slow mailbox holds up no other."""

    async def watch(mailbox: str, pause: float) -> None:
        while True:
            try:
                await sent_folders.check(gateway, mailbox)
            except Exception as error:
                log.warning("the Sent folder of %s cannot be checked: %s", mailbox, error)
            await asyncio.sleep(pause)

    async with asyncio.TaskGroup() as tasks:
        for name, mailbox in gateway.config.mailboxes.items():
            if mailbox.read:
                tasks.create_task(watch(name, _REMOTE_SECONDS if mailbox.read.way == "graph" else ROUND_SECONDS))


JOBS = [
    Job("reconciler", "sender", ROUND_SECONDS, _check_records),
    Job("sent folders", "inbound", ROUND_SECONDS, _watch_sent_folders),
    Job("demotion", "sender", ROUND_SECONDS, lambda gateway: reconciler.demote_where_due(gateway.store)),
]
