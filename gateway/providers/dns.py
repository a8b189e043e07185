"""TXT look-ups, cached for as long as their TTL says."""

import asyncio
import time
from collections import OrderedDict

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from gateway.config.values import Endpoint
from inbound.auth.dkim import TemporaryFailure

LOOKUP_SECONDS = 5
_LONGEST_TTL = 3600  # With this bound, a revoked DKIM key stops working within the hour.
_ABSENCE_TTL = 30
_MOST_CACHED = 2048


class Resolver:
    """Asks the given servers, or the system's if none is given."""

    def __init__(self, servers: list[Endpoint]) -> None:
        self._servers = servers
        self._cache: OrderedDict[str, tuple[float, list[bytes]]] = OrderedDict()
        self._asking: dict[str, asyncio.Task[list[bytes]]] = {}

    async def text_records(self, name: str) -> list[bytes]:
        """Raises TemporaryFailure if DNS gives no answer. Callers who want the same name at once share one query."""
        until, records = self._cache.get(name, (0.0, []))
        if until > time.monotonic():
            return records
        if name not in self._asking:
            self._asking[name] = asyncio.create_task(self._ask(name))
            self._asking[name].add_done_callback(lambda _: self._asking.pop(name))
        return await asyncio.shield(self._asking[name])

    async def _ask(self, name: str) -> list[bytes]:
        try:
            answer = await self._resolver().resolve(dns.name.from_text(name), "TXT", lifetime=LOOKUP_SECONDS)
            records = [b"".join(record.strings) for record in answer]
            ttl = min(answer.expiration - time.time(), _LONGEST_TTL)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer, dns.exception.SyntaxError, dns.name.NameTooLong):
            records, ttl = [], _ABSENCE_TTL
        except (dns.exception.DNSException, OSError) as error:
            raise TemporaryFailure(f"DNS gave no answer for {name}: {type(error).__name__}") from None
        self._cache[name] = (time.monotonic() + ttl, records)
        if len(self._cache) > _MOST_CACHED:
            self._cache.popitem(last=False)
        return records

    def _resolver(self) -> dns.asyncresolver.Resolver:
        resolver = dns.asyncresolver.Resolver(configure=not self._servers)
        if self._servers:
            resolver.nameservers = [dns.nameserver.Do53Nameserver(*server) for server in self._servers]
        resolver.use_edns(payload=1232)
        return resolver
