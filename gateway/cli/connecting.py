"""For the commands that reach mailboxes or targets. The others do not import this, which saves them 0.4 s."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from gateway.cli.opening import open_store
from gateway.core import Gateway
from gateway.store.store import Store

T = TypeVar("T")


def with_gateway(given: Path | None, work: Callable[[Gateway], Awaitable[T]]) -> T:

    async def run(store: Store) -> T:
        async with contextlib.aclosing(Gateway(store)) as gateway:
            return await work(gateway)

    with open_store(given) as store:
        return asyncio.run(run(store))
