"""Builds each mailbox's reader from the config."""

from collections.abc import Callable

import httpx

from gateway.config.root import Config
from inbound.sources.interface import Reader


class Readers:
    def __init__(self, config: Config, http: Callable[[], httpx.AsyncClient]) -> None:
        self._config, self._http = config, http
        self._readers: dict[str, Reader] = {}

    def of(self, mailbox: str) -> Reader | None:
        """None if the mailbox has no `read`."""
        return self._readers.get(mailbox)

    async def aclose(self) -> None:
        for reader in self._readers.values():
            await reader.aclose()
