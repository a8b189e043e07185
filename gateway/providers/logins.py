"""Secured, logged-in connections to SMTP and IMAP servers. A secret is read at each login, and not before."""

import asyncio
import functools
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import aiosmtplib
from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from gateway.config.mailboxes import Connection, Read, Send
from gateway.config.values import ConfigError, domain_of, is_loopback
from gateway.providers.accounts import Account
from gateway.providers.imap_session import ImapSession, in_thread
from gateway.providers.tokens import Tokens
from gateway.store.store import Store

SMTP_SECONDS = 60
IMAP_SECONDS = 30


class _Login:
    def __init__(self, store: Store, account: Account[Connection], url: str) -> None:
        table, self.account, self.url = account.table, account, urlsplit(url)
        self.tokens = Tokens(store, account, table.oauth) if table.oauth else None
        self.implicit_tls = self.url.scheme.endswith("s")
        self.starttls = not self.implicit_tls and (table.ca is not None or not is_loopback(self.url.hostname))

    @functools.cached_property
    def _context(self) -> ssl.SSLContext:
        ca: Path | None = self.account.table.ca
        try:
            return ssl.create_default_context(cafile=ca)
        except OSError as error:
            raise ConnectionError(f"the CA file {ca} cannot be used: {error.strerror}") from None

    async def tls(self) -> ssl.SSLContext | None:
        return await asyncio.to_thread(lambda: self._context) if self.implicit_tls or self.starttls else None

    async def secret(self) -> str | None:
        """An access token or a password."""
        if self.tokens:
            return await self.tokens.get()
        try:
            return self.account.table.password.read() if self.account.table.password else None
        except ConfigError as error:
            raise ConnectionError(str(error)) from None

    def refused(self) -> None:
        if self.tokens:
            self.tokens.forget()


class SmtpLogin(_Login):
    def __init__(self, store: Store, account: Account[Send]) -> None:
        super().__init__(store, account, account.table.smtp or "")

    async def connect(self) -> aiosmtplib.SMTP:
        secret = await self.secret()
        connection = aiosmtplib.SMTP(
            hostname=self.url.hostname,
            port=self.url.port or (465 if self.implicit_tls else 587),
            local_hostname=domain_of(self.account.address),
            use_tls=self.implicit_tls,
            start_tls=self.starttls,
            tls_context=await self.tls(),
            timeout=SMTP_SECONDS,
        )
        await connection.connect()
        try:
            if secret:
                await (connection.auth_xoauth2 if self.tokens else connection.login)(self.account.user, secret)
        except BaseException:
            self.refused()
            connection.close()
            raise
        return connection


class ImapLogin(_Login):
    def __init__(self, store: Store, account: Account[Read]) -> None:
        super().__init__(store, account, account.table.imap or "")

    def session(self) -> ImapSession:
        return ImapSession(self._connect)

    async def _connect(self) -> IMAPClient:
        secret, tls = await self.secret() or "", await self.tls()
        try:
            return await in_thread(lambda: self._log_in(secret, tls))
        except LoginError as error:
            self.refused()
            raise ConnectionError(f"the IMAP server refused the login: {str(error)[:200]}") from None

    def _log_in(self, secret: str, tls: ssl.SSLContext | None) -> IMAPClient:
        host, user = self.url.hostname, self.account.user
        client = IMAPClient(host, self.url.port, ssl=self.implicit_tls, ssl_context=tls, timeout=IMAP_SECONDS)
        client.normalise_times = False  # It would drop the zone.
        try:
            if self.starttls:
                client.starttls(tls)
            if self.tokens:
                client.oauth2_login(user, secret)
            elif (user + secret).isascii() and (user + secret).isprintable() and not set(user) & set(' "\\(){%*'):
                client.login(user, secret)
            else:
                client.plain_login(user, secret)  # imaplib's LOGIN is ASCII, and does not quote the user.
        except BaseException:
            client.socket().close()
            raise
        return client
