"""The reconciler on demand: for commands, whose answers should not wait for a server's timer."""

import asyncio
from collections.abc import Awaitable

from gateway.config.values import ConfigError
from gateway.core import Gateway
from gateway.rollout import demotion, sent_folders, stored_runs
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
