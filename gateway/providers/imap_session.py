"""One IMAP connection for async code. imapclient blocks, so each piece of work has a thread of its own."""

import asyncio
import concurrent.futures
import contextlib
import logging
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError

T = TypeVar("T")

_LONGEST_WORK_SECONDS = 300  # The socket's time-out alone would not stop a server that trickles.
_STILL_THERE_SECONDS = 5
# What imapclient raises on an answer that it does not expect is among these.
_FAULTS = (IMAPClientError, OSError, ValueError, LookupError)

logging.getLogger("imapclient").setLevel(logging.WARNING)  # Below that it logs the whole dialogue.


async def in_thread(work: Callable[[], T]) -> T:
    """Not in a pool: a stalled server must neither use up others' threads nor keep the process from ending."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="imap", daemon=True).start()
    return await asyncio.wrap_future(future)


class ImapSession:
    def __init__(self, connect: Callable[[], Awaitable[IMAPClient]]) -> None:
        self._connect = connect
        self._client: IMAPClient | None = None
        self._turn = asyncio.Lock()

    async def run(self, work: Callable[[IMAPClient], T]) -> T:
        """`work` runs once at most. Every fault is a ConnectionError."""
        try:
            async with asyncio.timeout(_LONGEST_WORK_SECONDS), self._turn:
                try:
                    client = await self._connected()
                    return await in_thread(lambda: work(client))
                except BaseException:
                    self.close()  # Nobody knows how far the dialogue has got.
                    raise
        except _FAULTS as error:
            if type(error) is ConnectionError:
                raise
            raise ConnectionError(f"the IMAP server failed: {str(error)[:200] or type(error).__name__}") from None

    async def _connected(self) -> IMAPClient:
        if client := self._client:
            with contextlib.suppress(*_FAULTS):
                await asyncio.wait_for(in_thread(client.noop), _STILL_THERE_SECONDS)
                return client
            self.close()
        self._client = await self._connect()
        return self._client

    def close(self) -> None:
        """Also wakes a thread that waits for the server."""
        client, self._client = self._client, None
        if client:
            with contextlib.suppress(OSError):
                # The plain socket's method: SSLSocket's would take the TLS state from under that thread.
                socket.socket.shutdown(client.socket(), socket.SHUT_RDWR)
            client.socket().close()
