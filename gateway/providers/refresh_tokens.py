"""The latest refresh token, where a provider replaces it at each use.

The secret that the config names may be read-only, or on several machines, so its successor goes into the database,
sealed with it: only a process that holds the first token can open the latest, and a new sign-in starts afresh.
"""

import asyncio
import contextlib
import hmac
import logging
from collections.abc import AsyncIterator

import sqlalchemy as sa

from gateway.keyring import Keyring
from gateway.store.store import Store
from gateway.store.tables import refresh_tokens
from gateway.store.transaction import Transaction

log = logging.getLogger(__name__)

_TURN_SECONDS = 30  # Longer than a call to the provider.


class RefreshToken:
    def __init__(self, store: Store, first: str) -> None:
        self._store, self._keyring = store, Keyring([first])
        self._row = {"id": hmac.digest(first.encode(), b"refresh token", "sha256").hex()}
        self.first = self.latest = self._stored = first

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Use `latest` inside, and set it to its successor. Processes take turns, since it may work only once."""
        with contextlib.suppress(sa.exc.SQLAlchemyError):
            while not await self._store.write(self._begin):
                await asyncio.sleep(0.1)
        try:
            yield
        finally:
            try:
                await self._store.write(self._end, self._keyring.seal(self.latest.encode()))
                self._stored = self.latest
            except sa.exc.SQLAlchemyError:
                log.warning("a refresh token cannot be stored yet")

    def _begin(self, tx: Transaction) -> bool:
        row = tx.row(refresh_tokens, **self._row)
        if row and row.taken_until > tx.now:
            return False
        if row and row.sealed and self.latest == self._stored:  # Else ours is newer, and could not be stored.
            self.latest = self._stored = self._keyring.unseal(row.sealed).decode()
        tx.put(refresh_tokens, self._row, taken_until=tx.now + _TURN_SECONDS)
        return True

    def _end(self, tx: Transaction, sealed: bytes) -> None:
        successor = {"sealed": sealed} if self.latest != self._stored else {}
        tx.put(refresh_tokens, self._row, taken_until=0, **successor)
