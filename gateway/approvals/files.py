"""The content of attachments, sealed."""

import hashlib

from gateway.store import tables
from gateway.store.records import Request
from gateway.store.transaction import Transaction


def keep(tx: Transaction, request: Request, files: dict[str, bytes]) -> None:
    for sha256, content in files.items():
        tx.put(tables.attachments, {"request_id": request.id, "sha256": sha256}, sealed=tx.keyring.seal(content))


def of(tx: Transaction, request_id: str) -> dict[str, bytes]:
    """By the hash of what is really stored, so that a swapped row is a missing file."""
    contents = [tx.keyring.unseal(row.sealed) for row in tx.rows(tables.attachments, request_id=request_id)]
    return {hashlib.sha256(content).hexdigest(): content for content in contents}
