"""OAuth access tokens, by refresh token or by client credentials."""

import asyncio
import time
from typing import Any
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client

from gateway.config.mailboxes import Connection
from gateway.config.oauth import OAuth
from gateway.config.values import ConfigError, is_loopback
from gateway.providers import services
from gateway.providers.accounts import Account
from gateway.providers.refresh_tokens import RefreshToken
from gateway.store.store import Store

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
        "trust_env": not is_loopback(urlsplit(services.endpoints(oauth).token).hostname),
    }


def described(error: Exception) -> str:
    if isinstance(error, AuthlibBaseError):
        return " ".join(f"the sign-in service refused: {error.error} {error.description or ''}"[:300].split())
    return f"the sign-in service gave no token: {type(error).__name__}"


class Tokens:
    def __init__(self, store: Store, account: Account[Connection], oauth: OAuth) -> None:
        self._store, self._oauth = store, oauth
        self._scope = " ".join(services.scopes(account, oauth)) or None
        self._access, self._renew_at = "", 0.0
        self._renewal: asyncio.Task[None] | None = None
        self._refresh_token: RefreshToken | None = None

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
        url, asked_at = services.endpoints(self._oauth).token, time.monotonic()
        try:
            async with await asyncio.to_thread(lambda: AsyncOAuth2Client(**client_options(self._oauth))) as client:
                if self._oauth.refresh_token:
                    token = await self._refresh(client, url, self._oauth.refresh_token.read())
                else:
                    token = await client.fetch_token(url, grant_type="client_credentials", scope=self._scope)
            if not isinstance(token.get("access_token"), str):
                raise ValueError
            life = float(token.get("expires_in") or _UNSTATED_LIFE_SECONDS)
        except ConfigError as error:
            raise ConnectionError(str(error)) from None
        except FAULTS as error:
            raise ConnectionError(described(error)) from None
        self._access, self._renew_at = token["access_token"], asked_at + _RENEW_AT_SHARE * life

    async def _refresh(self, client: Any, url: str, first: str) -> Any:
        if self._refresh_token is None or self._refresh_token.first != first:
            self._refresh_token = RefreshToken(self._store, first)
        async with (kept := self._refresh_token).turn():
            token = await client.refresh_token(url, refresh_token=kept.latest, scope=self._scope)
            kept.latest = str(token.get("refresh_token") or kept.latest)
        return token
