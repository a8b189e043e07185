"""The key that signs a mailbox's own mail."""

from typing import NamedTuple

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from gateway.config.mailboxes import Dkim
from gateway.config.values import ConfigError, domain_of
from outbound.targets import signing

RSA_BITS = 2048


class Signer(NamedTuple):
    key: signing.Key
    domain: str
    selector: str

    @classmethod
    def of(cls, dkim: Dkim, address: str) -> "Signer":
        try:
            key = load_pem_private_key(dkim.key.read().encode(), None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise ConfigError(f"the secret {dkim.key} must be a private key in PEM, without a passphrase") from None
        if isinstance(key, ed25519.Ed25519PrivateKey) or (
            isinstance(key, rsa.RSAPrivateKey) and key.key_size >= RSA_BITS
        ):
            return cls(key, dkim.domain or domain_of(address), dkim.selector)
        raise ConfigError(f"the secret {dkim.key} must be an Ed25519 key, or an RSA key of {RSA_BITS} bits or more")

    @property
    def record_name(self) -> str:
        return f"{self.selector}._domainkey.{self.domain}"

    @property
    def record(self) -> str:
        return signing.key_record(self.key)

    def sign(self, raw: bytes) -> bytes:
        return signing.signed(self.key, self.domain, self.selector, raw)
