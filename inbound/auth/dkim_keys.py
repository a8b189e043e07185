"""Parses DKIM key records (RFC 6376, 3.6.1), and refuses those that Signoff does not trust."""

import base64
import functools
from dataclasses import dataclass
from typing import Literal

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa, utils
from dkim.util import InvalidTagValueList, parse_tag_value

FEWEST_RSA_BITS, MOST_RSA_BITS = 1024, 8192

KeyKind = Literal["rsa", "ed25519"]
_KINDS: dict[bytes, KeyKind] = {b"rsa": "rsa", b"ed25519": "ed25519"}


class Unfit(Exception):
    """A signature does not count. The message says why."""


class NoKey(Unfit):
    """DNS does not give exactly one key for the signature."""


class Altered(Unfit):
    """The mail is not what the key signed."""


@dataclass(frozen=True)
class Key:
    record: str
    kind: KeyKind | None  # None if k= names another kind, which then fits no signature.
    is_strict: bool  # The record has t=s, which forbids a subdomain in i=.
    public: rsa.RSAPublicKey | ed25519.Ed25519PublicKey

    def verify(self, signature: bytes, digest: bytes) -> None:
        """Raises Altered unless this key signed the digest."""
        try:
            if isinstance(self.public, rsa.RSAPublicKey):
                self.public.verify(signature, digest, padding.PKCS1v15(), utils.Prehashed(hashes.SHA256()))
            else:
                self.public.verify(signature, digest)
        except InvalidSignature:
            raise Altered("it does not verify: the header was changed, or another key signed") from None


@functools.lru_cache(256)
def parse_key(record: bytes) -> Key:
    """Raises Unfit if the record is malformed, or its key is revoked, weak or only for testing."""
    try:
        tags: dict[bytes, bytes] = parse_tag_value(record)
        data = base64.b64decode(b"".join(tags[b"p"].split()))
    except (InvalidTagValueList, KeyError, ValueError):
        raise Unfit("its key record is malformed") from None

    def listed(tag: bytes, default: bytes) -> set[bytes]:
        return {word.strip() for word in tags.get(tag, default).lower().split(b":")}

    if not data:
        raise Unfit("its key is revoked")
    if b"y" in listed(b"t", b""):
        raise Unfit("its key is marked as a test (t=y)")
    for_mail = listed(b"s", b"*") & {b"*", b"email"}
    if tags.get(b"v", b"DKIM1") != b"DKIM1" or b"sha256" not in listed(b"h", b"sha256") or not for_mail:
        raise Unfit("its key is not for SHA-256 signatures on mail")
    kind = _KINDS.get(tags.get(b"k", b"rsa").lower())
    text = record.decode("ascii", "replace").replace("\0", "")
    return Key(record=text, kind=kind, is_strict=b"s" in listed(b"t", b""), public=_public_key(kind, data))


def _public_key(kind: KeyKind | None, data: bytes) -> rsa.RSAPublicKey | ed25519.Ed25519PublicKey:
    try:
        if kind == "ed25519":
            return ed25519.Ed25519PublicKey.from_public_bytes(data)
        key = serialization.load_der_public_key(data)
    except (ValueError, UnsupportedAlgorithm):
        raise Unfit("its key is malformed") from None
    if not isinstance(key, rsa.RSAPublicKey) or not FEWEST_RSA_BITS <= key.key_size <= MOST_RSA_BITS:
        raise Unfit(f"its key is not RSA of {FEWEST_RSA_BITS} to {MOST_RSA_BITS} bits")
    return key
