"""The content of attachments, sealed."""

import hashlib
from dataclasses import replace

import sqlalchemy as sa

from gateway.policy.payloads import MAX_ATTACHMENTS, Payload, values_of
from gateway.store import tables
from gateway.store.records import Request
from gateway.store.transaction import Transaction
from outbound.targets.interface import Order

_HASHES = sa.select(tables.attachments.c.sha256).where(tables.attachments.c.request_id == sa.bindparam("request"))


def named_in(payload: Payload) -> set[str]:
    """The hashes of its attachments. The payload need not have been checked."""
    hashes = [each.get("sha256") for each in values_of(payload, "attachments") if isinstance(each, dict)]
    return {each for each in hashes[:MAX_ATTACHMENTS] if isinstance(each, str) and each.isalnum()}


def lacking(tx: Transaction, request_id: str, hashes: set[str]) -> set[str]:
    return hashes and hashes - set(tx.execute(_HASHES, request=request_id).scalars())


def keep(tx: Transaction, request: Request, files: dict[str, bytes]) -> None:
    for sha256 in lacking(tx, request.id, set(files)):
        tx.insert(tables.attachments, request_id=request.id, sha256=sha256, sealed=tx.keyring.seal(files[sha256]))


def of(tx: Transaction, request_id: str, hashes: set[str]) -> dict[str, bytes]:
    """By the hash of what is really stored, so that a swapped row is a missing file."""
    rows = [row for sha256 in hashes for row in tx.rows(tables.attachments, request_id=request_id, sha256=sha256)]
    contents = [tx.keyring.unseal(row.sealed) for row in rows]
    return {hashlib.sha256(content).hexdigest(): content for content in contents}


def attached(tx: Transaction, order: Order) -> Order | None:
    """The order with the content of its attachments; None if one is no longer as it was approved."""
    found = of(tx, order.request_id, wanted := named_in(order.payload))
    return replace(order, files=found) if found.keys() == wanted else None
