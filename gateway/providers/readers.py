"""Builds each mailbox's reader from the config. Nothing is opened, and no secret is read, before it is used."""

from collections.abc import Callable

import httpx

from gateway.config.mailboxes import Read
from gateway.config.root import Config
from gateway.providers import accounts, apis
from gateway.providers.logins import ImapLogin
from gateway.store.store import Store
from inbound.sources.graph import GraphReader
from inbound.sources.imap import ImapReader
from inbound.sources.interface import Reader
from inbound.sources.maildir import MaildirReader
from inbound.sources.mailera import MaileraReader


class Readers:
    def __init__(self, config: Config, http: Callable[[], httpx.AsyncClient], store: Store) -> None:
        self._config, self._http, self._store = config, http, store
        self._readers: dict[str, Reader] = {}

    def of(self, mailbox: str) -> Reader | None:
        """None if there is no such mailbox, or it has no `read`."""
        return self._reader(accounts.reading(self._config, mailbox)) if mailbox in self._config.mailboxes else None

    def of_approvals(self) -> Reader | None:
        """Apart from `of`, so that no name that an agent gives can lead here."""
        return self._reader(accounts.reading(self._config, None))

    def _reader(self, account: accounts.Account[Read] | None) -> Reader | None:
        if account and account.key not in self._readers:
            self._readers[account.key] = self._build(account)
        return self._readers[account.key] if account else None

    def _build(self, account: accounts.Account[Read]) -> Reader:
        read = account.table
        if read.maildir:
            return MaildirReader(read.maildir, read.maildir / f".{read.sent or 'Sent'}")
        if read.imap:
            login = ImapLogin(self._store, account)
            return ImapReader(login.session, f"{account.user} {login.url.hostname}", read.sent, read.poll)
        if read.mailera:
            return MaileraReader(apis.mailera_tools(read), read.mailera, read.poll)
        return GraphReader(apis.graph(self._http, self._store, account), read.poll)

    async def aclose(self) -> None:
        for reader in self._readers.values():
            await reader.aclose()
