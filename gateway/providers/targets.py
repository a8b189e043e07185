"""Builds what leaves from the config. Send credentials are read when something is sent, and not before."""

import base64
import contextlib
from collections.abc import Callable
from functools import cached_property

import httpx

from gateway.config.root import Config
from gateway.config.values import ConfigError, SecretSource
from gateway.providers import accounts, apis, services
from gateway.providers.dkim_keys import Signer
from gateway.providers.filing import Filing
from gateway.providers.logins import ImapLogin, SmtpLogin
from gateway.store.store import Store
from outbound.targets.folders import DraftTarget, FolderUse, ImapFolder, MaildirFolder
from outbound.targets.graph import GraphDraftTarget, GraphMailbox, GraphTarget
from outbound.targets.interface import NotDone, Result, Target
from outbound.targets.mailera import MaileraTarget
from outbound.targets.smtp import SmtpTarget, SmtpTransport
from outbound.targets.webhook import WebhookTarget

WEBHOOK_SECONDS = 30


def webhook_key(source: SecretSource) -> bytes:
    try:
        key = base64.b64decode(source.read().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        raise ConfigError(f"the secret {source} must be whsec_ and at least 24 bytes in base 64")
    return key


class _Outlet:
    """The ways out of one mailbox, each built on first use."""

    def __init__(
        self, config: Config, mailbox: str | None, http: Callable[[], httpx.AsyncClient], store: Store
    ) -> None:
        self._send, self._read = accounts.sending(config, mailbox), accounts.reading(config, mailbox)
        self._mailbox, self._http, self._store = mailbox, http, store
        self.closing = contextlib.AsyncExitStack()

    @cached_property
    def target(self) -> Target:
        send = self._send.table
        if send.mailera:
            return MaileraTarget(apis.mailera(self._http, send), send.mailera, send.field_names)
        if isinstance(transport := self.transport, GraphMailbox):
            return GraphTarget(transport)
        if self.filing:
            return SmtpTarget(transport, self.filing.file)
        sent = self._folder("Sent")
        return SmtpTarget(transport, is_in_sent=sent.holds if isinstance(sent, ImapFolder) else None)

    @cached_property
    def filing(self) -> Filing | None:
        if not self._mailbox or services.files_sent_itself(self._send.table) or not (sent := self._folder("Sent")):
            return None
        filing = Filing(self._store, self._mailbox, sent)
        self.closing.push_async_callback(filing.aclose)
        return filing

    @cached_property
    def drafts(self) -> Target | None:
        if self._send.table.graph and isinstance(transport := self.transport, GraphMailbox):
            return GraphDraftTarget(transport)
        return DraftTarget(folder) if (folder := self._folder("Drafts")) else None

    @cached_property
    def transport(self) -> SmtpTransport | GraphMailbox:
        send = self._send.table
        if send.graph:
            return GraphMailbox(apis.graph(self._http, self._store, self._send), self._http())
        sign = Signer.of(send.dkim, self._send.address).sign if send.dkim else None
        transport = SmtpTransport(SmtpLogin(self._store, self._send).connect, sign)
        self.closing.callback(transport.close)
        return transport

    def _folder(self, use: FolderUse) -> MaildirFolder | ImapFolder | None:
        if self._read is None:
            return None
        read = self._read.table
        name = read.sent if use == "Sent" else read.drafts
        if read.imap:
            session = ImapLogin(self._store, self._read).session()
            self.closing.callback(session.close)
            return ImapFolder(session, name, use)
        return MaildirFolder(read.maildir, name or use, use) if read.maildir else None


class Targets:
    """A secret that cannot be used may raise ConfigError from `target`."""

    def __init__(self, config: Config, http: Callable[[], httpx.AsyncClient], store: Store) -> None:
        self._config, self._http = config, http
        self._outlets = {mailbox: _Outlet(config, mailbox, http, store) for mailbox in (None, *config.mailboxes)}

    def target(self, action_name: str, mailbox: str | None) -> Target:
        """What runs the action for real."""
        if mailbox is not None:
            return self._outlets[mailbox].target
        action = self._config.actions[action_name]
        assert action.secret, "the config demands it of a webhook"
        window = action.idempotent_for if action.idempotent else 0
        return WebhookTarget(self._http(), webhook_key(action.secret), action.timeout or WEBHOOK_SECONDS, window)

    def drafts(self, mailbox: str) -> Target | None:
        """What saves a draft in this mailbox, if it has a Drafts folder within reach."""
        return self._outlets[mailbox].drafts if mailbox in self._outlets else None

    def filing(self, mailbox: str) -> Filing | None:
        """What puts copies into this mailbox's Sent folder, if that is left to Signoff."""
        return self._outlets[mailbox].filing if mailbox in self._outlets else None

    async def send_notice(self, recipient: str, raw: bytes) -> Result:
        """Never filed in Sent by us: a notice holds a grant."""
        try:
            transport = self._outlets[None].transport
        except ConfigError as error:
            return NotDone(str(error), temporary=True)
        return await transport.send(self._config.approvals.address, [recipient], raw)

    async def aclose(self) -> None:
        for outlet in self._outlets.values():
            await outlet.closing.aclose()
