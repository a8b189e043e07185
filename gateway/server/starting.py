"""Starts one process: checks what its roles need, and finds its addresses."""

import asyncio
import contextlib
import logging
import resource
from collections.abc import Collection
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from gateway.admin import needs, rotation
from gateway.config.root import Config
from gateway.config.server import ROLES
from gateway.config.values import ConfigError, Endpoint, HostPort
from gateway.core import Gateway
from gateway.loading.checks import warnings
from gateway.loading.files import load
from gateway.server import logs
from gateway.server.process import Process
from gateway.store.store import Store
from gateway.wiring import new_store

log = logging.getLogger(__name__)


def _endpoint(option: str, text: str | None) -> Endpoint | None:
    try:
        return None if text is None else TypeAdapter(HostPort).validate_python(text)
    except ValidationError:
        raise ConfigError(f'{option} must be a host and a port, such as "127.0.0.1:8025"') from None


def run(path: Path, names: Collection[str], http: str | None, metrics: str | None, log_level: str) -> None:
    roles = [role for role in ROLES if role in names]

    def own_config() -> Config:
        """Each role has a port of its own, so that all can run on one machine from one config."""
        config = load(path)
        host, port = config.server.http
        addresses = {
            "http": _endpoint("--http", http) or Endpoint(host, port + ROLES.index(roles[0])),
            "metrics": _endpoint("--metrics", metrics) or (config.server.metrics if "web" in roles else None),
        }
        return config.model_copy(update={"server": config.server.model_copy(update=addresses)})

    config = own_config()
    needs.require(config, roles)
    logs.set_up(log_level)
    for warning in warnings(config):
        log.warning(warning)
    with contextlib.suppress(ValueError, OSError):  # The usual 1024 files are fewer than the connections allowed.
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    async def serve(store: Store) -> None:
        await store.write(rotation.take_into_use, store.keyring())
        async with contextlib.aclosing(Gateway(store)) as gateway:
            await Process(gateway, own_config, roles).run()

    with contextlib.closing(new_store(config)) as store:
        asyncio.run(serve(store))
