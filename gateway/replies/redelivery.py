"""Knows a mail that has been dealt with, whatever has been done to it since without breaking its signature."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass

from gateway.store import tables
from gateway.store.transaction import Transaction
from inbound.mime.screening import Screened

_FIELDS = ("date", "message-id")


@dataclass(frozen=True)
class Identity:
    digests: list[str]  # Of the body, then of each of _FIELDS.
    vouched: list[bool]  # Only a difference in these makes it another mail.


def identity_of(mail: Screened, covers: Collection[str]) -> Identity:
    # A signature covers the lowest field of a name, and ignores some changes to white space.
    pieces = [mail.body, *("".join(mail.values(name)[-1:]).encode() for name in _FIELDS)]
    digests = [hashlib.sha256(piece.translate(None, b" \t\r\n\v\f")).hexdigest()[:32] for piece in pieces]
    return Identity(digests, [True, *(name in covers for name in _FIELDS)])


def is_first(tx: Transaction, grant_id: str, identity: Identity) -> bool:
    """Also notes the mail as dealt with."""
    for row in tx.rows(tables.handled_mail, grant_id=grant_id):
        compared = zip(row.digest.split(":"), identity.digests, identity.vouched, strict=True)
        if all(earlier == now for earlier, now, vouched in compared if vouched):
            return False
    tx.insert(tables.handled_mail, grant_id=grant_id, digest=":".join(identity.digests), at=tx.now)
    return True
