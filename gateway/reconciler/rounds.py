"""The reconciler's rounds: on a server's timer, and on demand for commands that should not wait for one."""

import asyncio
import logging
from collections.abc import Awaitable

from gateway.config.values import ConfigError
from gateway.core import Gateway
from gateway.measures import demotion
from gateway.providers.connections import reading_provider
from gateway.reconciler import sent_folders, stored_runs
from gateway.store.store import Store
from inbound.sources.interface import MailboxUnavailable

PATIENCE_SECONDS = 2


async def catch_up(gateway: Gateway, seconds: float | None = PATIENCE_SECONDS, whole: bool = False) -> list[str]:
    """One round, which goes on where the last one stopped. Gives what could not be checked."""
    store = gateway.store
    try:
        store.keyring()  # Raises for a wrong secret too, under which every signature would fail.
    except ConfigError as error:
        return [f"nothing was reconciled just now: {error}"]

    async def records() -> None:
        await stored_runs.check_history(store, whole)
        await stored_runs.check_new(store)

    async def attempt(what: str, work: Awaitable[None]) -> str | None:
        try:
            await asyncio.wait_for(work, seconds)
        except TimeoutError:
            return f"{what} could not be checked to the end in {seconds:g} s; `signoff reconcile` takes its time"
        except (MailboxUnavailable, ConfigError) as error:
            return f"{what} could not be checked: {error}"
        return None

    readable = [name for name, mailbox in gateway.config.mailboxes.items() if mailbox.read]
    folders = [attempt(f"the Sent folder of {name}", sent_folders.check(gateway, name)) for name in readable]
    gaps = await asyncio.gather(attempt("the executions", records()), *folders)
    await demote_where_due(store)
    return [gap for gap in gaps if gap]


async def demote_where_due(store: Store) -> None:
    due = await store.read(lambda tx: [name for name in tx.config.actions if demotion.cause(tx, name)])
    for name in due:
        await store.write(demotion.consider, name)


log = logging.getLogger(__name__)


async def check_records(gateway: Gateway) -> None:
    await stored_runs.check_new(gateway.store)
    await stored_runs.check_history(gateway.store)


async def watch_sent_folders(gateway: Gateway) -> None:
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
                tasks.create_task(watch(name, reading_provider(mailbox.read).sent_folder_pause))
