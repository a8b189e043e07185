"""Parses a DKIM-Signature field (RFC 6376, 3.5), and checks what Signoff demands of one before any cryptography."""

import re
from dataclasses import dataclass

from dkim.util import InvalidTagValueList, parse_tag_value

from inbound.auth.dkim_keys import KeyKind, Unfit
from inbound.mime.screening import Screened

_LONGEST_FIELD = 8192
_KEY_KINDS: dict[bytes, KeyKind] = {b"rsa-sha256": "rsa", b"ed25519-sha256": "ed25519"}
_DNS_NAME = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")

Field = tuple[bytes, bytes]


@dataclass(frozen=True)
class SignatureField:
    field: Field
    tags: dict[bytes, bytes]
    domain: str
    selector: str
    identity_domain: str  # The domain in the i= tag.
    covers: tuple[str, ...]  # The header fields that h= names.

    @property
    def key_name(self) -> str:
        return f"{self.selector}._domainkey.{self.domain}"

    @property
    def key_kind(self) -> KeyKind | None:
        return _KEY_KINDS.get(self.tags[b"a"].lower())

    def check_policy(self, now: float) -> None:
        """Raises Unfit if the signature would not count even if it verified."""
        if self.key_kind is None:
            raise Unfit("it does not use SHA-256 with RSA or Ed25519")
        if b"l" in self.tags:
            raise Unfit("it has l=, which lets anyone append text")
        if not {"from", "subject"} <= set(self.covers):
            raise Unfit("it does not cover both From and Subject")
        expiry = self.tags.get(b"x")
        if expiry is not None and not (re.fullmatch(rb"[0-9]{1,12}", expiry) and int(expiry) >= now):
            raise Unfit("it has expired")
        if not f".{self.identity_domain}".endswith(f".{self.domain}"):
            raise Unfit("its i= is outside its domain")


def fields_of(mail: Screened) -> list[Field]:
    return [field for field in mail.fields if field[0].lower() == b"dkim-signature"]


def parse(field: Field) -> SignatureField:
    """Raises Unfit if the field is malformed."""
    if len(field[1]) > _LONGEST_FIELD:
        raise Unfit("it is too long")
    try:
        tags: dict[bytes, bytes] = parse_tag_value(field[1])
    except InvalidTagValueList:
        raise Unfit("it is malformed") from None
    if tags.get(b"v") != b"1" or not tags.keys() >= {b"a", b"b", b"bh", b"d", b"h", b"s"}:
        raise Unfit("it lacks a required tag")
    identity = tags.get(b"i", tags[b"d"]).rpartition(b"@")[2]
    covers = tuple(name.strip().decode("ascii", "replace") for name in tags[b"h"].lower().split(b":"))
    return SignatureField(
        field=field,
        tags=tags,
        domain=_name(tags[b"d"]),
        selector=_name(tags[b"s"]),
        identity_domain=_name(identity),
        covers=covers,
    )


def _name(value: bytes) -> str:
    name = value.decode("ascii", "replace").lower()
    if len(name) > 200 or not _DNS_NAME.fullmatch(name):
        raise Unfit("its domain or selector is malformed")
    return name
