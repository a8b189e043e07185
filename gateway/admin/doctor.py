"""Tries what the config names. It sends no mail, and makes no call that could run an action."""

import asyncio
import contextlib
import os
import ssl
from collections.abc import Awaitable, Collection, Iterator, Sequence
from urllib.parse import urlsplit

import httpx
import sqlalchemy as sa

from gateway.admin import clocks, domain_records, needs, probing, rotation
from gateway.admin.diagnoses import Diagnosis
from gateway.config.root import Config
from gateway.config.server import Role, from_this_machine
from gateway.config.values import ConfigError, Endpoint
from gateway.config.workflows import Model
from gateway.core import Gateway
from gateway.loading import checks
from gateway.mailroom import clamd
from gateway.store.store import Store
from gateway.wiring import new_store

WAIT_SECONDS = 10


async def examine(
    config: Config, roles: Collection[Role], selectors: Sequence[str], clock_url: str | None
) -> list[Diagnosis]:
    found = [Diagnosis("config", "warning", text) for text in (*checks.warnings(config), *needs.exposed(config))]
    mend = "Put the right value there for the user that runs Signoff, or use --role on a machine that must not have it."
    found += [Diagnosis("secrets", "failed", text, mend) for text in needs.lacks(config, roles)]
    try:
        store = new_store(config)
    except (sa.exc.DBAPIError, ConfigError) as error:
        mend = "Mend server.database; a password goes in PGPASSWORD or ~/.pgpass. The other checks need the database."
        return [*found, Diagnosis("server.database", "failed", str(getattr(error, "orig", error)).strip(), mend)]
    with contextlib.closing(store):
        async with contextlib.aclosing(Gateway(store)) as gateway:
            mail, records, others = await asyncio.gather(
                probing.probe(gateway, roles),
                domain_records.diagnose(config.approvals, gateway.resolver.text_records, selectors),
                asyncio.gather(_database(store), *_connections(gateway, roles), clocks.diagnose(gateway, clock_url)),
            )
    found += [Diagnosis(each.key, "ok" if each.ok else "failed", each.detail, each.mend) for each in mail]
    return [*found, *others, *records]


def _connections(gateway: Gateway, roles: Collection[Role]) -> Iterator[Awaitable[Diagnosis]]:
    config = gateway.config
    if "inbound" in roles and config.approvals.read and config.approvals.read.listen:
        yield _listener(config.approvals.read.listen)
    if config.server.public_url:
        yield _public_url(gateway, config.server.public_url, "web" in roles)
    urls = {f"actions.{name}.state.url": action.state.url for name, action in config.actions.items() if action.state}
    if "sender" in roles:
        urls |= {f"actions.{name}.url": action.url for name, action in config.actions.items() if action.url}
        urls |= {f"agents.{name}.callback": each.callback.url for name, each in config.agents.items() if each.callback}
    yield from (_reachable(key, url) for key, url in urls.items())
    if "inbound" in roles:
        yield from (_model(gateway, f"workflows.{name}.model", each.model) for name, each in config.workflows.items())
    if config.mailroom.clamd and set(roles) != {"sender"}:
        yield _scanner(config)


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return f"no answer in {WAIT_SECONDS} seconds"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or type(error).__name__


async def _database(store: Store) -> Diagnosis:
    try:
        in_use = await store.write(rotation.in_use)
    except sa.exc.DBAPIError as error:
        return Diagnosis("server.database", "failed", str(error.orig), "Check its lock, its disk and its permissions.")
    with contextlib.suppress(ConfigError):  # A secret that cannot be read has a line of its own.
        if in_use - set(rotation.fingerprints(store.keyring())):
            mend = "Name it in server.previous_secrets; `signoff secret status` says more."
            return Diagnosis("server.database", "failed", "it depends on a secret that is not in the config", mend)
    return Diagnosis("server.database", "ok", f"{store.engine.dialect.name}, with the current schema")


async def _greeting(at: Endpoint) -> bytes:
    async with asyncio.timeout(WAIT_SECONDS):
        reader, writer = await asyncio.open_connection(*from_this_machine(at))
        with contextlib.closing(writer):
            return await reader.read(200)


async def _listener(at: Endpoint) -> Diagnosis:
    key = "approvals.read.listen"
    try:
        greeting = await _greeting(at)
    except ConnectionRefusedError:
        mend = "Start `signoff serve`, and have the approvals domain's MX record or your relay lead to this port."
        return Diagnosis(key, "warning", f"nothing listens on port {at.port} yet", mend)
    except OSError as error:
        return Diagnosis(key, "failed", _cause(error), "Name an address of this machine, and a free port.")
    if greeting.startswith(b"220 "):
        return Diagnosis(key, "ok", f"an SMTP server answers on port {at.port}")
    return Diagnosis(key, "failed", f"something else than SMTP answers on port {at.port}", "Choose another port.")


async def _is_closed(at: Endpoint) -> bool:
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            (await asyncio.open_connection(*from_this_machine(at)))[1].close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False


async def _public_url(gateway: Gateway, url: str, is_served_here: bool) -> Diagnosis:
    key, http = "server.public_url", gateway.config.server.http
    try:
        answer = await gateway.http.get(f"{url}/healthz", timeout=WAIT_SECONDS)
    except httpx.HTTPError as error:
        cause, leads_here = _cause(error), (urlsplit(url).hostname, urlsplit(url).port) == from_this_machine(http)
    else:
        with contextlib.suppress(ValueError):
            if answer.status_code == 200 and answer.json() == {"status": "ok"}:
                return Diagnosis(key, "ok", f"Signoff answers at {url}")
        cause, leads_here = f"it answers {answer.status_code}, and not as Signoff does", answer.status_code == 502
    if leads_here and is_served_here and await _is_closed(http):
        return Diagnosis(key, "warning", "not checked: Signoff is not running", "Start `signoff serve`, and try again.")
    mend = f"With Signoff running, have the proxy pass {url}/ to {http.host}:{http.port}, under a valid certificate."
    return Diagnosis(key, "failed", f"{url}/healthz: {cause}", mend)


async def _reachable(key: str, url: str) -> Diagnosis:
    """Connects and shakes hands, and writes no request: any request might act."""
    parts = urlsplit(url)
    tls = httpx.create_ssl_context() if parts.scheme == "https" else None
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            _, writer = await asyncio.open_connection(parts.hostname, parts.port or (443 if tls else 80), ssl=tls)
        writer.transport.abort()
    except ssl.SSLError as error:
        return Diagnosis(key, "failed", _cause(error), "Mend its certificate, or name your own CA in SSL_CERT_FILE.")
    except OSError as error:
        mend = "Check the URL, and that this machine may connect to it. This check does not go through HTTPS_PROXY."
        return Diagnosis(key, "failed", f"{parts.netloc}: {_cause(error)}", mend)
    return Diagnosis(key, "ok", f"{parts.netloc} takes a connection; nothing was sent")


async def _model(gateway: Gateway, key: str, model: Model) -> Diagnosis:
    mend = "Check url, which commonly ends in /v1, and key."
    try:
        headers = {"Authorization": f"Bearer {model.key.read()}"} if model.key else {}
        answer = await gateway.http.get(f"{model.url.rstrip('/')}/models", headers=headers, timeout=WAIT_SECONDS)
    except (httpx.LocalProtocolError, UnicodeError):  # Their texts quote the key.
        return Diagnosis(key, "failed", "the key has a character that a header cannot hold", mend)
    except (httpx.HTTPError, ConfigError) as error:
        return Diagnosis(key, "failed", _cause(error), mend)
    if answer.is_success:
        return Diagnosis(key, "ok", "it lists its models")
    return Diagnosis(key, "failed", f"{model.url}/models answers {answer.status_code}", mend)


async def _scanner(config: Config) -> Diagnosis:
    assert config.mailroom.clamd
    try:
        await clamd.virus_in(config.mailroom.clamd, b"")
    except clamd.NoAnswer as error:
        return Diagnosis("mailroom.clamd", "failed", str(error), "Start clamd, and let Signoff's user open its socket.")
    return Diagnosis("mailroom.clamd", "ok", "it scans")
