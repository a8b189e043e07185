"""The SMTP listener for the approvals address. It relays nothing."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from aiosmtpd.smtp import SMTP, Envelope, Session, syntax

from inbound.mime.screening import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 100
IDLE_SECONDS = 120
_END = b"\r\n.\r\n"
# One text for every refusal, so that a sender cannot tell a live code from a dead one.
REFUSED = "550 5.7.1 This mail was not accepted as an answer"
TRY_LATER = "451 4.3.0 Temporary failure, try again later"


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
        log.error("a mail could not be handled", exc_info=error)
        return TRY_LATER


class _Connection(SMTP):
    line_length_limit = 2**16

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        super().__init__(
            listener,
            hostname=listener.address.partition("@")[2],
            ident="ESMTP",
            data_size_limit=MAX_MESSAGE_BYTES,
            enable_SMTPUTF8=True,
            tls_context=listener.tls,
            timeout=IDLE_SECONDS,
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

    @syntax("DATA")
    async def smtp_DATA(self, arg: Any) -> None:
        """aiosmtpd's own refuses the long lines of real HTML mail, and does not bound a line by the size limit."""
        if not (self.session and self.envelope and self.envelope.rcpt_tos):
            await self.push("503 5.5.1 Need RCPT first")
            return
        sender = (self.envelope.mail_from or "").removeprefix("<>")
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        raw = await self._read_data()
        self.envelope = Envelope()
        if raw is None:
            await self.push(f"552 5.3.4 The mail is larger than {MAX_MESSAGE_BYTES >> 20} MB")
            return
        accepted = await self._listener.accept(Delivery(raw, sender, (self.session.peer or "?")[0]))
        await self.push("250 OK" if accepted else REFUSED)

    async def _read_data(self) -> bytes | None:
        """None if it is too large. Only CRLF.CRLF ends it, so a second mail cannot be smuggled in."""
        data, too_large = bytearray(b"\r\n"), False
        while not data.endswith(_END):
            try:
                data += await self._reader.readuntil(b".\r\n")
            except asyncio.LimitOverrunError as overrun:
                data += await self._reader.readexactly(overrun.consumed)
                self._reset_timeout()
            if len(data) > MAX_MESSAGE_BYTES + len(_END):
                too_large = True
                del data[: -len(_END)]
        return None if too_large else bytes(data[:-3].replace(b"\r\n.", b"\r\n")[2:])


_COMMANDS = [name for name in dir(_Connection) if name.startswith("smtp_") and name != "smtp_AUTH"]
