"""What one process shares: the store, and its connections to the world. Each is built on first use."""

import asyncio
import contextlib
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import TYPE_CHECKING

from gateway.bulk_refusals import BulkRefusals
from gateway.config.root import Config
from gateway.store.store import Store

if TYPE_CHECKING:
    import httpx

    from gateway.connections.dns import Resolver
    from gateway.connections.readers import Readers
    from gateway.connections.targets import Targets


class Gateway:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.refusals = BulkRefusals(store)
        self.stopping = asyncio.Event()

    @property
    def config(self) -> Config:
        return self.store.config

    @cached_property
    def http(self) -> "httpx.AsyncClient":
        import httpx

        # No cookies: one receiver's session must not ride along on another action's call.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        limits = httpx.Limits(max_connections=None, keepalive_expiry=2)
        loopback = {f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")}
        return httpx.AsyncClient(cookies=no_cookies, limits=limits, mounts=loopback, headers={"User-Agent": "Signoff"})

    @cached_property
    def resolver(self) -> "Resolver":
        from gateway.connections.dns import Resolver

        return Resolver(self.config.server.dns)

    @cached_property
    def targets(self) -> "Targets":
        from gateway.connections.targets import Targets

        return Targets(self.config, lambda: self.http, self.store)

    @cached_property
    def readers(self) -> "Readers":
        from gateway.connections.readers import Readers

        return Readers(self.config, lambda: self.http, self.store)

    def _let_go(self) -> contextlib.AsyncExitStack:
        """Forget the connections that were built from the config, and give what closes them."""
        closing, built = contextlib.AsyncExitStack(), vars(self)
        built.pop("resolver", None)
        if readers := built.pop("readers", None):
            closing.push_async_callback(readers.aclose)
        if targets := built.pop("targets", None):
            closing.push_async_callback(targets.aclose)
        return closing

    def reload(self, config: Config) -> contextlib.AsyncExitStack:
        """New work follows `config`. Work in flight keeps its connections until the result is closed."""
        self.store.use(config)
        return self._let_go()

    async def aclose(self) -> None:
        await self._let_go().aclose()
        if "http" in vars(self):
            await self.http.aclose()
        await self.refusals.flush()
