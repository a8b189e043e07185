"""Decides whether a running process may take the config as it is now."""

import asyncio
from collections.abc import Callable, Collection

from gateway.admin import needs, rotation
from gateway.config.root import Config
from gateway.config.server import Role
from gateway.config.values import ConfigError
from gateway.keyring import Keyring
from gateway.store.store import Store


def _fixed(config: Config) -> dict[str, object]:
    """What sockets, the database and the HTTP application were built from."""
    names = ("database", "http", "metrics", "public_url", "trusted_proxies")
    return {f"server.{name}": getattr(config.server, name) for name in names} | {
        "approvals.address": config.approvals.address,
        "approvals.read.listen": config.approvals.read and config.approvals.read.listen,
    }


def _checked(running: Config, load: Callable[[], Config], roles: Collection[Role]) -> Config:
    config = load()
    if changed := [key for key, value in _fixed(config).items() if value != _fixed(running)[key]]:
        raise ConfigError(f"{', '.join(changed)}: a change needs a restart")
    needs.require(config, roles)
    return config


async def accepted(store: Store, load: Callable[[], Config], roles: Collection[Role]) -> Config:
    config = await asyncio.to_thread(_checked, store.config, load, roles)
    await store.write(rotation.take_into_use, Keyring.of(config.server))
    return config
