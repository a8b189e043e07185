"""OAuth access tokens, by refresh token or by client credentials."""

import asyncio
import hmac
import logging
import time
from typing import Any
from urllib.parse import urlsplit

import httpx2
import sqlalchemy as sa
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client

from gateway.config.mailboxes import Connection
from gateway.config.oauth import OAuth
from gateway.config.values import ConfigError, is_loopback
from gateway.connections import providers
from gateway.connections.accounts import Account
from gateway.keyring import Keyring
from gateway.store.mailbox_tables import refresh_tokens
from gateway.store.store import Store

log = logging.getLogger(__name__)

FAULTS = (AuthlibBaseError, httpx2.HTTPError, ValueError)
_CALL_SECONDS = 20
_RENEW_AT_SHARE = 0.8
_UNSTATED_LIFE_SECONDS = 300


def client_options(oauth: OAuth) -> dict[str, Any]:
    """For authlib's clients."""
    secret = oauth.client_secret.read() if oauth.client_secret else None
    return {
        "client_id": oauth.client_id,
        "client_secret": secret,
        "token_endpoint_auth_method": "client_secret_post" if secret else "none",
        "timeout": _CALL_SECONDS,
        "trust_env": not is_loopback(urlsplit(providers.endpoints(oauth).token).hostname),
    }


def described(error: Exception) -> str:
    if isinstance(error, AuthlibBaseError):
        return " ".join(f"the sign-in service refused: {error.error} {error.description or ''}"[:300].split())
    return f"the sign-in service gave no token: {type(error).__name__}"


class Tokens:
    def __init__(self, store: Store, account: Account[Connection], oauth: OAuth) -> None:
        self._store, self._oauth = store, oauth
        self._scope = " ".join(providers.scopes(account, oauth)) or None
        self._access, self._renew_at = "", 0.0
        self._renewal: asyncio.Task[None] | None = None
        self._unstored: dict[str, str] = {}

    async def get(self) -> str:
        """Raises ConnectionError, whose text holds no secret."""
        if time.monotonic() >= self._renew_at:
            if self._renewal is None or self._renewal.done():
                self._renewal = asyncio.create_task(self._renew())
            # One renewal serves all who wait, and outlives them: its answer may hold the only good refresh token.
            await asyncio.shield(self._renewal)
        return self._access

    def forget(self) -> None:
        """The token was refused before its time."""
        self._renew_at = 0

    async def _renew(self) -> None:
        url, asked_at = providers.endpoints(self._oauth).token, time.monotonic()
        try:
            async with await asyncio.to_thread(lambda: AsyncOAuth2Client(**client_options(self._oauth))) as client:
                if self._oauth.refresh_token:
                    first = self._oauth.refresh_token.read()
                    latest = await self._latest(first)
                    token = await client.refresh_token(url, refresh_token=latest, scope=self._scope)
                    await self._keep(first, latest, token.get("refresh_token") or latest)
                else:
                    token = await client.fetch_token(url, grant_type="client_credentials", scope=self._scope)
            if not isinstance(token.get("access_token"), str):
                raise ValueError
            life = float(token.get("expires_in") or _UNSTATED_LIFE_SECONDS)
        except ConfigError as error:
            raise ConnectionError(str(error)) from None
        except (*FAULTS, sa.exc.SQLAlchemyError) as error:
            raise ConnectionError(described(error)) from None
        self._access, self._renew_at = token["access_token"], asked_at + _RENEW_AT_SHARE * life

    # A provider may answer with a new refresh token. The secret that the config names may be read-only, or on several
    # machines, so the new one goes into the database, sealed with the first: only a process that holds the first can
    # open it, and a new sign-in starts afresh.

    async def _latest(self, first: str) -> str:
        if first in self._unstored:
            return self._unstored[first]
        row = await self._store.read(lambda tx: tx.row(refresh_tokens, id=_row_id(first)))
        return Keyring([first]).unseal(row.sealed).decode() if row else first

    async def _keep(self, first: str, used: str, given: str) -> None:
        if given == used and first not in self._unstored:
            return
        self._unstored[first], sealed = given, Keyring([first]).seal(given.encode())
        try:
            await self._store.write(lambda tx: tx.put(refresh_tokens, {"id": _row_id(first)}, sealed=sealed))
            del self._unstored[first]
        except sa.exc.SQLAlchemyError:
            log.warning("a new refresh token cannot be stored yet")


def _row_id(first: str) -> str:
    return hmac.digest(first.encode(), b"refresh token", "sha256").hex()
