"""The content of attachments, stored sealed. A payload names each by its hash, so an approval covers the content."""

import hashlib

import sqlalchemy as sa

from gateway.store import tables
from gateway.store.records import Request
from gateway.store.transaction import Transaction

_HASHES = sa.select(tables.attachments.c.sha256).where(tables.attachments.c.request_id == sa.bindparam("request"))


def lacking(tx: Transaction, request_id: str, hashes: set[str]) -> set[str]:
    return hashes - set(tx.execute(_HASHES, request=request_id).scalars()) if hashes else set()


def keep(tx: Transaction, request: Request, files: dict[str, bytes]) -> None:
    for sha256 in lacking(tx, request.id, set(files)):
        tx.insert(tables.attachments, request_id=request.id, sha256=sha256, sealed=tx.keyring.seal(files[sha256]))


def of(tx: Transaction, request_id: str, hashes: set[str]) -> dict[str, bytes]:
    """Each is given under the hash of what is really stored, so a row that was swapped is a file that is missing."""
    rows = [row for sha256 in hashes for row in tx.rows(tables.attachments, request_id=request_id, sha256=sha256)]
    contents = [tx.keyring.unseal(row.sealed) for row in rows]
    return {hashlib.sha256(content).hexdigest(): content for content in contents}
