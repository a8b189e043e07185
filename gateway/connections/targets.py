"""Builds what leaves from the config. Send credentials are read here, on first use, and nowhere else."""

import base64
import ssl
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

import aiosmtplib
import httpx

from gateway.config.mailboxes import Send
from gateway.config.root import Config
from gateway.config.values import ConfigError, SecretSource, domain_of, is_loopback
from outbound.targets.interface import Result, Target
from outbound.targets.smtp import SmtpTarget, SmtpTransport
from outbound.targets.webhook import WebhookTarget

WEBHOOK_SECONDS = 30
SMTP_SECONDS = 60


def webhook_key(source: SecretSource) -> bytes:
    try:
        key = base64.b64decode(source.read().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        raise ConfigError(f"the secret {source} must be whsec_ and at least 24 bytes in base 64")
    return key


class Targets:
    def __init__(self, config: Config, http: Callable[[], httpx.AsyncClient], store: object = None) -> None:
        self._config, self._http = config, http
        self._transports: dict[str, SmtpTransport] = {}

    def target(self, action_name: str, mailbox: str | None) -> Target:
        """What runs the action for real."""
        action = self._config.actions[action_name]
        if mailbox is not None:
            box = self._config.mailboxes[mailbox]
            return SmtpTarget(self._transport(box.address, box.send))
        assert action.secret, "the config demands it of a webhook"
        window = action.idempotent_for if action.idempotent else 0
        return WebhookTarget(self._http(), webhook_key(action.secret), action.timeout or WEBHOOK_SECONDS, window)

    def drafts(self, mailbox: str) -> Target | None:
        """What saves a draft in this mailbox, if it has a Drafts folder within reach."""
        return None

    async def send_notice(self, recipient: str, raw: bytes) -> Result:
        approvals = self._config.approvals
        return await self._transport(approvals.address, approvals.send).send(approvals.address, [recipient], raw)

    def _transport(self, address: str, send: Send) -> SmtpTransport:
        if address not in self._transports:
            self._transports[address] = SmtpTransport(_connector(address, send))
        return self._transports[address]

    async def aclose(self) -> None:
        self.close()

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()


def _connector(address: str, send: Send) -> Callable[[], Awaitable[aiosmtplib.SMTP]]:
    url = urlsplit(send.smtp)
    implicit, local = url.scheme == "smtps", is_loopback(url.hostname)
    tls = ssl.create_default_context() if implicit or not local else None

    async def connect() -> aiosmtplib.SMTP:
        try:
            password = send.password.read() if send.password else None
        except ConfigError as error:
            raise aiosmtplib.SMTPException(str(error)) from None
        connection = aiosmtplib.SMTP(
            hostname=url.hostname,
            port=url.port or (465 if implicit else 587),
            username=send.user,
            password=password,
            local_hostname=domain_of(address),
            use_tls=implicit,
            start_tls=not implicit and not local,
            tls_context=tls,
            timeout=SMTP_SECONDS,
        )
        await connection.connect()
        return connection

    return connect
