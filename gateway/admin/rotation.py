"""The database remembers which server secrets its data depends on, so that none is dropped or mistaken."""

import contextlib
from collections.abc import Iterator

from gateway.authority.lifecycle import SYSTEM
from gateway.config.values import ConfigError
from gateway.keyring import Keyring
from gateway.store import audit
from gateway.store.store import Store
from gateway.store.tables import secrets_in_use
from gateway.store.transaction import Transaction


def fingerprints(keyring: Keyring) -> list[str]:
    """A name for each secret that does not give it away, the current one first."""
    return [key[:6].hex() for key in keyring.keys("fingerprint")]


def in_use(tx: Transaction) -> set[str]:
    return {row.fingerprint for row in tx.rows(secrets_in_use)}


def _require_all(keyring: Keyring, needed: set[str]) -> Keyring:
    if missing := sorted(needed - set(fingerprints(keyring))):
        raise ConfigError(
            f"server.secret: the database depends on another secret ({', '.join(missing)}). Use that one, or name it "
            "in server.previous_secrets until `signoff secret retire` has run; add --lost to that if it is gone"
        )
    return keyring


def take_into_use(tx: Transaction, keyring: Keyring) -> None:
    """Notes that the data now depends on the current secret.

    It raises ConfigError if the keyring lacks a secret that the data depends on. A server would then refuse real
    answers, so it must not run.
    """
    needed = in_use(tx)
    current = fingerprints(_require_all(keyring, needed))[0]
    if current not in needed:
        tx.insert(secrets_in_use, fingerprint=current, since=tx.now)
        if needed:
            tx.audit("secret.rotated", SYSTEM, fingerprint=current)


@contextlib.contextmanager
def guarded(store: Store) -> Iterator[Store]:
    """Makes a command treat a wrong secret like a missing one.

    A single audit event that was sealed with a wrong secret would break the chain for good.
    """
    with store.reading() as tx:
        needed, head = in_use(tx), audit.head(tx.connection)
    unchecked = store.keyring
    store.keyring = lambda: _require_all(unchecked(), needed)
    yield store
    if needed:
        return
    with store.reading() as tx:
        has_written = audit.head(tx.connection) != head
    # No server has run yet. If the command has sealed an event, the first server must have the same secret.
    if has_written:
        with contextlib.suppress(ConfigError), store.writing() as tx:
            take_into_use(tx, tx.keyring)
