"""Wakes the tasks of this process that wait for a change."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

POLL_SECONDS = 0.5
"""How soon a waiter notices what no bell announced: a retry that falls due, or another process's change."""


class Listener(asyncio.Event):
    async def next(self, seconds: float = POLL_SECONDS) -> None:
        """Return at a ring since the last call, or after `seconds`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wait()
        self.clear()


class Bell:
    def __init__(self) -> None:
        self._listeners: defaultdict[str, set[Listener]] = defaultdict(set)

    def ring(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for listener in self._listeners.get(topic, ()):
                listener.set()

    @contextlib.contextmanager
    def listening(self, topic: str) -> Iterator[Listener]:
        """Listen before reading the state, so that no change falls between the read and the wait."""
        listener = Listener()
        self._listeners[topic].add(listener)
        try:
            yield listener
        finally:
            self._listeners[topic].remove(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]
