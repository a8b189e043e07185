"""Opens the config and the database for a command."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

from gateway.admin import rotation
from gateway.cli.common import WRONG_CALL, config_path, fail
from gateway.config.root import Config
from gateway.config.values import suggestion
from gateway.loading.files import load
from gateway.store.store import Store
from gateway.wiring import new_store


def load_config(given: Path | None) -> Config:

    return load(config_path(given))


@contextlib.contextmanager
def open_store(given: Path | None) -> Iterator[Store]:
    config = load_config(given)

    with contextlib.closing(new_store(config)) as store, rotation.guarded(store):
        yield store


def known(what: str, name: str, names: Collection[str]) -> str:

    if name not in names:
        fail(f'there is no {what} "{name}"; {suggestion(name, names)}', WRONG_CALL)
    return name
