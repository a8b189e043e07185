"""Clients for the providers' HTTP APIs: they add the token, keep it from any other host, and heed Retry-After."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol
from urllib.parse import quote

import httpx
import httpx2
import mcp
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from gateway.config.mailboxes import Connection
from gateway.config.values import ConfigError, SecretSource, is_loopback
from gateway.providers import services
from gateway.providers.accounts import Account
from gateway.providers.tokens import Tokens
from gateway.store.store import Store
from inbound.mime.screening import MAX_MESSAGE_BYTES
from outbound.targets.calling import retry_after

CALL_SECONDS = 60
_AT_ONCE = 4  # Microsoft's limit for one application and mailbox.
_LONGEST_WAIT_SECONDS = 10  # A longer one is left to the caller, who can put the work off.
_LONGEST_HOLD_SECONDS = 3600
_TRIES = 3


class Credential(Protocol):
    async def get(self) -> str: ...

    def forget(self) -> None: ...


class _Key:
    def __init__(self, source: SecretSource) -> None:
        self._source = source

    async def get(self) -> str:
        try:
            key = self._source.read()
        except ConfigError as error:
            raise ConnectionError(str(error)) from None
        if not (key.isascii() and key.isprintable()):  # The HTTP library's error would quote it.
            raise ConnectionError(f"the secret {self._source} must be one line of ASCII")
        return key

    def forget(self) -> None:
        """It is read anew each time."""


class _Authorised(httpx.AsyncBaseTransport):
    """A ConnectError from here means, as always, that the request was not sent."""

    def __init__(self, http: Callable[[], httpx.AsyncClient], home: httpx.URL, credential: Credential) -> None:
        self._http, self._home, self._credential = http, home, credential
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._held_until = 0.0

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if (request.url.scheme, request.url.netloc) != (self._home.scheme, self._home.netloc):
            raise httpx.ConnectError(f"a link leads away from {self._home.host}")
        for tries_left in range(_TRIES - 1, -1, -1):
            if (wait := self._held_until - time.monotonic()) > _LONGEST_WAIT_SECONDS:
                return httpx.Response(429, headers={"Retry-After": f"{wait:.0f}"})
            await asyncio.sleep(wait)
            try:
                request.headers["Authorization"] = f"Bearer {await self._credential.get()}"
            except ConnectionError as error:
                raise httpx.ConnectError(str(error)) from None
            async with self._places:
                response = await self._http().send(request, stream=True, follow_redirects=False)
            if response.status_code == 429 or (response.status_code == 503 and request.method == "GET"):
                self._held_until = time.monotonic() + min(retry_after(response) or 1, _LONGEST_HOLD_SECONDS)
                again = request.method == "GET"  # A send goes back to the outbox, and has its authority checked anew.
            elif again := response.status_code == 401 and tries_left == _TRIES - 1:
                self._credential.forget()
            if not (again and tries_left):
                break
            await response.aclose()
        return response


def _client(http: Callable[[], httpx.AsyncClient], base: str, credential: Credential) -> httpx.AsyncClient:
    transport = _Authorised(http, httpx.URL(base), credential)
    return httpx.AsyncClient(
        base_url=base, transport=transport, timeout=CALL_SECONDS, headers={"User-Agent": "Signoff"}
    )


def graph(http: Callable[[], httpx.AsyncClient], store: Store, account: Account[Connection]) -> httpx.AsyncClient:
    table = account.table
    assert table.graph and table.oauth, "the config demands both"
    base = f"{(table.url or services.GRAPH_URL).rstrip('/')}/users/{quote(table.graph, safe='@')}"
    return _client(http, base, Tokens(store, account, table.oauth))


def mailera(http: Callable[[], httpx.AsyncClient], table: Connection) -> httpx.AsyncClient:
    assert table.key, "the config demands it"
    return _client(http, table.url or services.MAILERA_URL, _Key(table.key))


def mailera_tools(table: Connection) -> Callable[[], AbstractAsyncContextManager["mcp.Client"]]:

    assert table.key, "the config demands it"
    url, key = f"{(table.url or services.MAILERA_URL).rstrip('/')}/mcp", _Key(table.key)
    tls, proxied = httpx2.create_ssl_context(), not is_loopback(httpx.URL(url).host)

    async def refuse_aloud(response: httpx2.Response) -> None:
        if response.status_code in (401, 403):
            raise ConnectionError(f"it answered {response.status_code}")

    @contextlib.asynccontextmanager
    async def connect() -> AsyncIterator[Client]:
        headers, hooks = {"Authorization": f"Bearer {await key.get()}"}, {"response": [refuse_aloud]}
        http = httpx2.AsyncClient(
            headers=headers, timeout=CALL_SECONDS, verify=tls, trust_env=proxied, event_hooks=hooks
        )
        transport = streamable_http_client(url, http_client=http, max_sse_event_size=2 * MAX_MESSAGE_BYTES)
        async with http, Client(transport, validate_tool_results=False) as client:
            yield client

    return connect
