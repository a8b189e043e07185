"""The blocks that a person's mail app or gateway puts around their replies, once shown to mean nothing."""

from collections.abc import Sequence

from gateway.keyring import digest
from gateway.store import tables
from gateway.store.transaction import Transaction
from inbound.replies import signatures

MOST_PER_PERSON = 20


def of(tx: Transaction, person: str) -> list[str]:
    return [row.text for row in tx.rows(tables.known_signatures, person=person)]


def digest_of(spellings: Sequence[str]) -> str:
    return digest(sorted({signatures.key(text) for text in spellings}))


def remember(tx: Transaction, person: str, spellings: Sequence[str]) -> None:
    """`spellings` are Reading.signatures: each block, as the plain and the HTML part give it."""
    for text in spellings:
        tx.put(tables.known_signatures, {"person": person, "digest": digest_of([text])}, text=text, learned_at=tx.now)
    known = sorted(tx.rows(tables.known_signatures, person=person), key=lambda row: row.learned_at)
    for row in known[:-MOST_PER_PERSON]:
        tx.delete(tables.known_signatures, person=person, digest=row.digest)
    tx.audit(
        "signature.learned", f"person:{person}", tenant=tx.config.people[person].tenant, digest=digest_of(spellings)
    )
