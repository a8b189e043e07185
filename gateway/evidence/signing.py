"""The gateway's Ed25519 signature, which anyone who has its public key can check."""

from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from gateway.keyring import Keyring, canonical

FORMAT = 1


class Unsound(Exception):
    """The evidence does not hold. The text says why."""


def public_keys(keyring: Keyring) -> list[str]:
    """The current one first."""
    private = map(Ed25519PrivateKey.from_private_bytes, keyring.keys("evidence"))
    return [key.public_key().public_bytes_raw().hex() for key in private]


def signed(keyring: Keyring, kind: str, body: dict[str, Any]) -> dict[str, Any]:
    document = {"kind": kind, "format": FORMAT, **body, "public_key": public_keys(keyring)[0]}
    signature = Ed25519PrivateKey.from_private_bytes(keyring.keys("evidence")[0]).sign(canonical(document).encode())
    return document | {"signature": signature.hex()}


def check(document: dict[str, Any], trusted: list[str] | None) -> None:
    """With no trusted keys, any key will do, and the caller must show which one signed."""
    if document["format"] != FORMAT:
        raise Unsound("it is in a format that this version of Signoff does not know")
    if trusted is not None and document["public_key"] not in trusted:
        raise Unsound(f"it is signed by another key than this gateway's: {document['public_key']}")
    body = {name: value for name, value in document.items() if name != "signature"}
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(document["public_key"]))
        key.verify(bytes.fromhex(document["signature"]), canonical(body).encode())
    except (InvalidSignature, ValueError):
        raise Unsound("the gateway's signature does not match: it was changed after signing") from None
