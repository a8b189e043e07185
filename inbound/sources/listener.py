"""The SMTP listener for the approvals address. It relays nothing."""

import asyncio
import logging
import re
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, AnyStr

from aiosmtpd.smtp import SMTP, Envelope, Session, TLSSetupException, syntax

from inbound.mime.screening import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 100
IDLE_SECONDS = 120
LONGEST_SECONDS = 600  # For one connection, so that a trickle cannot keep its place.
# Mail past the usual size shares one allowance of memory, which thus never holds up an ordinary reply.
USUAL_BYTES, SHARED_BYTES = 2**19, 2 * MAX_MESSAGE_BYTES
_END = b"\r\n.\r\n"
_PLAIN_PATH = re.compile(r"<([\w+=-]+(?:\.[\w+=-]+)*@[\w-]+(?:\.[\w-]+)*)>(?: ([A-Za-z].*))?", re.ASCII)
# One text for every refusal, so that a sender cannot tell a live code from a dead one.
REFUSED = "550 5.7.1 This mail was not accepted as an answer"
TRY_LATER = "451 4.3.0 Temporary failure, try again later"
_TOO_LARGE = f"552 5.3.4 The mail is larger than {MAX_MESSAGE_BYTES >> 20} MB"
_NO_ROOM = "452 4.3.1 Too much large mail at once, try again later"


@dataclass(frozen=True)
class Delivery:
    raw: bytes
    envelope_sender: str  # Empty for a bounce.
    peer: str


Accept = Callable[[Delivery], Awaitable[bool]]
"""True once the mail's effect is stored, False to refuse it for good. Any exception means "try again"."""


class Listener:
    def __init__(self, address: str, accept: Accept, tls: ssl.SSLContext | None = None) -> None:
        self.address, self.accept, self.tls = address.lower(), accept, tls
        self.connections: set[_Connection] = set()

    def has_room(self) -> bool:
        return sum(max(0, connection.held - USUAL_BYTES) for connection in self.connections) <= SHARED_BYTES

    async def start(self, host: str, port: int) -> asyncio.Server:
        loop = asyncio.get_running_loop()
        return await loop.create_server(lambda: _Connection(self), host, port, backlog=4 * MOST_CONNECTIONS)

    async def handle_RCPT(self, server: SMTP, session: Session, envelope: Envelope, address: str, _: list[str]) -> str:
        if address.lower() != self.address:
            return "550 5.7.1 No such mailbox here, and no relaying"
        envelope.rcpt_tos = [address]
        return "250 OK"

    async def handle_exception(self, error: Exception) -> str:
        """aiosmtpd would answer with a permanent 500 that quotes the exception."""
        if not isinstance(error, TLSSetupException):
            log.error("a mail could not be handled", exc_info=error)
        return TRY_LATER


class _Connection(SMTP):
    line_length_limit = 2**16

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._ends_at = asyncio.get_running_loop().time() + LONGEST_SECONDS
        self.held = 0  # The size of the mail that it has in memory.
        super().__init__(
            listener,
            hostname=listener.address.partition("@")[2],
            ident="ESMTP",
            data_size_limit=MAX_MESSAGE_BYTES,
            enable_SMTPUTF8=True,
            tls_context=listener.tls,
            loop=asyncio.get_running_loop(),
        )

    def __dir__(self) -> list[str]:
        """aiosmtpd scans every attribute for each new connection. This is faster, and leaves AUTH out."""
        return _COMMANDS

    async def _handle_client(self) -> None:
        connections = self._listener.connections
        if len(connections) >= MOST_CONNECTIONS:
            self._writer.write(b"421 4.7.0 Too many connections, try again later\r\n")
            self._writer.close()
            return
        connections.add(self)
        try:
            await super()._handle_client()
        finally:
            connections.discard(self)

    def _reset_timeout(self, duration: float | None = None) -> None:
        super()._reset_timeout(min(IDLE_SECONDS, self._ends_at - self.loop.time()))

    def _getaddr(self, arg: str) -> tuple[str | None, str | None]:
        """aiosmtpd's own runs the whole of RFC 5322's grammar, which a plain address does not need."""
        plain = _PLAIN_PATH.fullmatch(arg)
        return (plain[1], plain[2] or "") if plain else super()._getaddr(arg)

    def _timeout_cb(self) -> None:
        """aiosmtpd's own closes gently, which waits for ever on a client that does not read."""
        self._writer.write(b"421 4.4.2 Timed out\r\n")
        self._writer.transport.abort()

    async def push(self, status: AnyStr) -> None:
        await super().push(status)
        if self._unread:  # Commands that were sent ahead would otherwise run with no turn for anyone else.
            await asyncio.sleep(0)

    @property
    def _unread(self) -> bytearray:
        buffer: bytearray = self._reader._buffer  # type: ignore[attr-defined]
        return buffer

    @syntax("DATA")
    async def smtp_DATA(self, arg: Any) -> None:
        """aiosmtpd's own refuses the long lines of real HTML mail, and does not bound a line by the size limit."""
        if not (self.session and self.envelope and self.envelope.rcpt_tos):
            await self.push("503 5.5.1 Need RCPT first")
            return
        sender, peer = (self.envelope.mail_from or "").removeprefix("<>"), (self.session.peer or "?")[0]
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        self.envelope = Envelope()
        try:
            status = await self._read_data()
            if isinstance(status, bytes):
                status = "250 OK" if await self._listener.accept(Delivery(status, sender, peer)) else REFUSED
        finally:
            self.held = 0
        await self.push(status)

    async def _read_data(self) -> bytes | str:
        """The mail, or the status that refuses it. Only CRLF.CRLF ends it, so no second mail can be smuggled in."""
        self._unread[:0] = b"\r\n"  # The DATA command's own, which the end of an empty mail begins with.
        pieces: list[bytes] = []
        size, tail, ended, refusal = -4, b"", False, None  # The line ends before and after the mail do not count.
        while not ended:
            try:
                piece, ended = await self._reader.readuntil(_END), True
            except asyncio.LimitOverrunError as overrun:
                piece = await self._reader.readexactly(overrun.consumed)
            self._reset_timeout()
            # With the last two bytes before it, since a doubled dot's line may begin in the previous piece.
            pieces.append((tail + piece).replace(b"\r\n.", b"\r\n")[len(tail) :])
            tail, size = piece[-2:], size + len(pieces[-1])
            self.held = 0 if refusal else size
            if size > MAX_MESSAGE_BYTES:
                refusal = _TOO_LARGE
            elif self.held > USUAL_BYTES and not self._listener.has_room():
                refusal = _NO_ROOM
            if refusal:
                pieces.clear()
        return refusal or b"".join(pieces)[2:-2]


_COMMANDS = [name for name in dir(_Connection) if name.startswith("smtp_") and name != "smtp_AUTH"]
