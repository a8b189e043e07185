"""Builds each mailbox's reader from the config."""

from collections.abc import Callable

import httpx

from gateway.config.root import Config
from inbound.sources.interface import Reader
from inbound.sources.maildir import MaildirReader


class Readers:
    def __init__(self, config: Config, http: Callable[[], httpx.AsyncClient], store: object = None) -> None:
        self._config, self._http = config, http
        self._readers: dict[str, Reader] = {}

    def of(self, mailbox: str) -> Reader | None:
        """None if the mailbox has no `read`."""
        read = self._config.mailboxes[mailbox].read
        if mailbox not in self._readers and read and read.maildir:
            self._readers[mailbox] = MaildirReader(read.maildir, read.maildir / f".{read.sent or 'Sent'}")
        return self._readers.get(mailbox)

    async def aclose(self) -> None:
        for reader in self._readers.values():
            await reader.aclose()
