"""Hands mail to an SMTP server, and knows at which point a failure leaves doubt."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

import aiosmtplib

from outbound.targets.composing import compose, message_id, recipients
from outbound.targets.interface import Done, Doubtful, NotDone, Order, Result, Target

Connect = Callable[[], Awaitable[aiosmtplib.SMTP]]
"""Gives a connection that is secured and logged in."""

_KEPT_IDLE_SECONDS = 20
_SMALL_BYTES = 64 * 1024  # Up to here a thread costs more than the work.
_SLOWEST_BYTES_PER_SECOND = 50_000
_NEEDS_LOGIN = 530  # Permanent by its number, but it says nothing of this mail, and an operator can mend it.
_FAULTS = (aiosmtplib.SMTPException, OSError)


class SmtpTransport:
    def __init__(self, connect: Connect, sign: Callable[[bytes], bytes] | None = None) -> None:
        self._connect, self._sign = connect, sign
        self._idle: list[tuple[aiosmtplib.SMTP, float]] = []

    async def send(self, sender: str, recipients: list[str], raw: bytes) -> Result:
        is_quick = len(raw) < _SMALL_BYTES and not self._sign
        data = self._as_data(raw) if is_quick else await asyncio.to_thread(self._as_data, raw)
        try:
            connection = await self._begin(sender)
        except _FAULTS as error:
            for_good = isinstance(error, aiosmtplib.SMTPSenderRefused) and _is_for_good(error.code)
            return NotDone(f"the mail server did not take the mail: {said(error)}", temporary=not for_good)
        result: Result | None = None
        try:
            result = await _finish(connection, recipients, data)
            return result
        finally:
            if isinstance(result, Done):
                self._idle.append((connection, time.monotonic()))
                asyncio.get_running_loop().call_later(_KEPT_IDLE_SECONDS + 1, self.close, _KEPT_IDLE_SECONDS)
            else:
                _cut(connection)

    def _as_data(self, raw: bytes) -> bytes:
        """CRLF alone ends a line, so that no server can see the end of the mail earlier than we do."""
        lines = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n").removesuffix(b"\n").replace(b"\n", b"\r\n") + b"\r\n"
        return (self._sign(lines) if self._sign else lines).replace(b"\r\n.", b"\r\n..") + b".\r\n"

    async def _begin(self, sender: str) -> aiosmtplib.SMTP:
        """A connection on which MAIL FROM was accepted. One that the server has dropped meanwhile costs no try."""
        while True:
            reused = bool(self._idle)
            connection = self._idle.pop()[0] if reused else await self._connect()
            try:
                await connection.mail(sender, timeout=2 if reused else connection.timeout)
                return connection
            except BaseException as error:
                _cut(connection)
                if not (reused and isinstance(error, _FAULTS)):
                    raise
                self.close()  # The others are older still.

    def close(self, idle_for: float = 0) -> None:
        while self._idle and self._idle[0][1] <= time.monotonic() - idle_for:
            connection = self._idle.pop(0)[0]
            with contextlib.suppress(*_FAULTS):
                if connection.protocol:
                    connection.protocol.write(b"QUIT\r\n")
            connection.close()


async def _finish(connection: aiosmtplib.SMTP, recipients: list[str], data: bytes) -> Result:
    refused: dict[str, str] = {}
    try:
        for recipient in dict.fromkeys(recipients):
            try:
                await connection.rcpt(recipient)
            except aiosmtplib.SMTPRecipientRefused as refusal:
                if not _is_for_good(refusal.code):
                    raise  # Sending to the rest now would lose this one for good.
                refused[recipient] = said(refusal)
        caveat = "the mail server refused " + "; ".join(f"{address} ({why})" for address, why in refused.items())
        if refused.keys() == set(recipients):
            return NotDone(caveat, temporary=False)
        # Apart from the mail itself, unlike in aiosmtplib's data(): a failure up to here leaves no doubt.
        answer = await connection.execute_command(b"DATA")
    except _FAULTS as error:
        return NotDone(f"the mail server did not take the mail: {said(error)}", temporary=True)
    if answer.code != 354 or not (protocol := connection.protocol):
        return NotDone(f"the mail server refused the mail: {said(answer)}", temporary=not _is_for_good(answer.code))
    try:
        protocol.write(data)
        answer = await protocol.read_response((connection.timeout or 0) + len(data) / _SLOWEST_BYTES_PER_SECOND)
    except _FAULTS as error:
        return Doubtful(f"the mail server did not confirm the mail: {said(error)}")
    if 400 <= answer.code < 600:
        return NotDone(f"the mail server refused the mail: {said(answer)}", temporary=not _is_for_good(answer.code))
    if answer.code != 250:
        return Doubtful(f"the mail server did not confirm the mail: {said(answer)}")
    return Done(result={"refused": refused}, caveat=caveat) if refused else Done()


def _is_for_good(code: int) -> bool:
    return code >= 500 and code != _NEEDS_LOGIN


def _cut(connection: aiosmtplib.SMTP) -> None:
    """A plain close would go on writing what is buffered, for as long as a stalled server likes."""
    if isinstance(connection.transport, asyncio.Transport):
        connection.transport.abort()
    connection.close()


def said(answer: BaseException | aiosmtplib.SMTPResponse) -> str:
    if isinstance(answer, aiosmtplib.SMTPResponseException | aiosmtplib.SMTPResponse):
        text = f"{answer.code} {answer.message}"
    else:
        text = str(answer) or type(answer).__name__
    return "".join(character if character.isprintable() else " " for character in text[:300])


class SmtpTarget(Target):
    """`file_copy` is for a provider that keeps no copy; `is_in_sent` for one that does, and so knows what has left."""

    def __init__(
        self,
        transport: SmtpTransport,
        file_copy: Callable[[Order, float], Awaitable[None]] | None = None,
        is_in_sent: Callable[[Order], Awaitable[bool]] | None = None,
    ) -> None:
        self._transport, self._file_copy, self._is_in_sent = transport, file_copy, is_in_sent

    async def run(self, order: Order) -> Result:
        is_quick = not order.files and len(order.payload["body"]) < _SMALL_BYTES
        now = time.time()
        raw = compose(order, at=now) if is_quick else await asyncio.to_thread(compose, order, at=now)
        result = await self._transport.send(order.destination, recipients(order), raw)
        if isinstance(result, Done):
            if self._file_copy:
                await self._file_copy(order, now)
            return Done(message_id(order), {"message_id": message_id(order)} | result.result, result.caveat)
        return Doubtful(result.cause, message_id(order)) if isinstance(result, Doubtful) else result

    async def look_up(self, order: Order, reference: str | None) -> Result | None:
        if self._is_in_sent is None:
            return None
        if await self._is_in_sent(order):
            return Done(message_id(order), {"message_id": message_id(order)})
        return Doubtful("the mail is not in the Sent folder yet")
