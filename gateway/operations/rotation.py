"""The database remembers which server secrets its data depends on, so that none is dropped by mistake."""

from gateway.config.values import ConfigError
from gateway.keyring import Keyring
from gateway.store.secret_tables import secrets_in_use
from gateway.store.transaction import Transaction


def fingerprints(keyring: Keyring) -> list[str]:
    """Names for the secrets, the current one first."""
    return [key[:6].hex() for key in keyring.keys("fingerprint")]


def in_use(tx: Transaction) -> set[str]:
    return {row.fingerprint for row in tx.rows(secrets_in_use)}


def take_into_use(tx: Transaction, keyring: Keyring) -> None:
    """A server without a secret that the data depends on would refuse real answers, so it does not run."""
    held, needed = fingerprints(keyring), in_use(tx)
    if missing := sorted(needed - set(held)):
        raise ConfigError(
            f"server.secret: the database depends on another secret ({', '.join(missing)}). Name that one in "
            "server.previous_secrets until `signoff secret retire` has run; add --lost to that if it is gone"
        )
    if held[0] not in needed:
        tx.insert(secrets_in_use, fingerprint=held[0], since=tx.now)
        if needed:
            tx.audit("secret.rotated", "signoff", fingerprint=held[0])
