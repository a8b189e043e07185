"""Hands mail to an SMTP server, and knows at which point a failure leaves doubt."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import aiosmtplib

from outbound.targets.composing import compose, message_id
from outbound.targets.interface import Done, Doubtful, NotDone, Order, Result, Target

Connect = Callable[[], Awaitable[aiosmtplib.SMTP]]
"""Gives a connection that is secured and logged in."""

_KEPT_IDLE_SECONDS = 20
_FAULTS = (aiosmtplib.SMTPException, OSError)


class SmtpTransport:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._idle: list[tuple[aiosmtplib.SMTP, float]] = []

    async def send(self, sender: str, recipients: list[str], raw: bytes) -> Result:
        try:
            connection = await self._begin(sender)
        except _FAULTS as error:
            refused_sender = isinstance(error, aiosmtplib.SMTPSenderRefused) and error.code >= 500
            return NotDone(f"the mail server did not take the mail: {_said(error)}", temporary=not refused_sender)
        result: Result | None = None
        try:
            result = await self._finish(connection, recipients, raw)
            return result
        finally:
            if isinstance(result, Done):
                self._idle.append((connection, time.monotonic()))
                asyncio.get_running_loop().call_later(_KEPT_IDLE_SECONDS + 1, self.close, _KEPT_IDLE_SECONDS)
            else:
                connection.close()

    async def _begin(self, sender: str) -> aiosmtplib.SMTP:
        """A connection on which MAIL FROM was accepted. One that the server has dropped meanwhile costs no try."""
        while True:
            reused = bool(self._idle)
            connection = self._idle.pop()[0] if reused else await self._connect()
            try:
                await connection.mail(sender, timeout=2 if reused else connection.timeout)
                return connection
            except _FAULTS:
                connection.close()
                if not reused:
                    raise

    async def _finish(self, connection: aiosmtplib.SMTP, recipients: list[str], raw: bytes) -> Result:
        refused: dict[str, str] = {}
        try:
            for recipient in dict.fromkeys(recipients):
                try:
                    await connection.rcpt(recipient)
                except aiosmtplib.SMTPRecipientRefused as refusal:
                    if refusal.code < 500:
                        raise  # Sending to the rest now would lose this one for good.
                    refused[recipient] = _said(refusal)
        except _FAULTS as error:
            return NotDone(f"the mail server did not take the mail: {_said(error)}", temporary=True)
        caveat = "the mail server refused " + "; ".join(f"{address} ({why})" for address, why in refused.items())
        if refused.keys() == set(recipients):
            return NotDone(caveat, temporary=False)
        try:
            await connection.data(raw)
        except _FAULTS as error:
            if isinstance(error, aiosmtplib.SMTPDataError) and error.code >= 400:
                return NotDone(f"the mail server refused the mail: {_said(error)}", temporary=error.code < 500)
            return Doubtful(f"the mail server did not confirm the mail: {_said(error)}")
        return Done(result={"refused": refused}, caveat=caveat) if refused else Done()

    def close(self, idle_for: float = 0) -> None:
        while self._idle and self._idle[0][1] <= time.monotonic() - idle_for:
            self._idle.pop(0)[0].close()


def _said(error: Exception) -> str:
    if isinstance(error, aiosmtplib.SMTPResponseException):
        return f"{error.code} {error.message[:200]}"
    return str(error) or type(error).__name__


class SmtpTarget(Target):
    def __init__(self, transport: SmtpTransport) -> None:
        self._transport = transport

    async def run(self, order: Order) -> Result:
        recipients = [address for field in ("to", "cc", "bcc") for address in order.payload.get(field, [])]
        result = await self._transport.send(order.destination, recipients, await asyncio.to_thread(compose, order))
        if isinstance(result, Done):
            return Done(message_id(order), {"message_id": message_id(order)} | result.result, result.caveat)
        return Doubtful(result.cause, message_id(order)) if isinstance(result, Doubtful) else result
