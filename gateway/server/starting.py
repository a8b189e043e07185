"""Starts one process: checks what its roles need, and finds its addresses."""

import asyncio
import contextlib
import logging
import resource
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from gateway.admin import needs, rotation
from gateway.config.roles import ROLES, Role
from gateway.config.root import Config
from gateway.config.values import ConfigError, Endpoint, HostPort
from gateway.core import Gateway
from gateway.loading.checks import warnings
from gateway.loading.files import load
from gateway.providers.connections import import_providers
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


def run(path: Path, *, roles: Sequence[Role], http: str | None, metrics: str | None, log_level: int) -> None:
    """Serves until the process is told to stop. `roles` is in the order of `ROLES`."""

    def own_config() -> Config:
        """The config with this process's addresses. Each role has its own port, so all can share one machine."""
        config = load(path)
        host, port = config.server.http
        addresses = {
            "http": _endpoint("--http", http) or Endpoint(host, port + ROLES.index(roles[0])),
            "metrics": _endpoint("--metrics", metrics) or (config.server.metrics if Role.WEB in roles else None),
        }
        return config.model_copy(update={"server": config.server.model_copy(update=addresses)})

    config = own_config()
    needs.require(config, roles)
    import_providers(config)
    logs.set_up(log_level)
    for warning in warnings(config):
        log.warning(warning)
    with contextlib.suppress(ValueError, OSError):
        # The usual limit of 1024 open files is below the number of connections that the server allows.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    async def serve(store: Store) -> None:
        await store.write(rotation.take_into_use, store.keyring())
        async with contextlib.aclosing(Gateway(store)) as gateway:
            await Process(gateway, own_config, roles).run()

    with contextlib.closing(new_store(config)) as store:
        asyncio.run(serve(store))
