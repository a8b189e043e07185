"""The blocks that a person's mail app or gateway puts around their replies, once shown to mean nothing."""

from collections.abc import Sequence

from gateway.keyring import digest
from gateway.refusals import Invalid
from gateway.store import tables
from gateway.store.transaction import Transaction
from inbound.replies import signatures

MOST_PER_PERSON = 20


def of(tx: Transaction, person: str) -> list[str]:
    return [row.text for row in tx.rows(tables.known_signatures, person=person)]


def digest_of(spellings: Sequence[str]) -> str:
    return digest(sorted({signatures.key(text) for text in spellings}))


def remember(tx: Transaction, person: str, spellings: Sequence[str], actor: str | None = None) -> None:
    """`spellings` are Reading.signatures: each block, as the plain and the HTML part give it."""
    for text in spellings:
        tx.put(tables.known_signatures, {"person": person, "digest": digest_of([text])}, text=text, learned_at=tx.now)
    known = sorted(tx.rows(tables.known_signatures, person=person), key=lambda row: row.learned_at)
    for row in known[:-MOST_PER_PERSON]:
        tx.delete(tables.known_signatures, person=person, digest=row.digest)
    tenant = tx.config.people[person].tenant
    tx.audit(
        "signature.learned", actor or f"person:{person}", tenant=tenant, person=person, digest=digest_of(spellings)
    )


def vouch_for(tx: Transaction, person: str, text: str, actor: str) -> None:
    """An operator's word that a block is a signature, though it lacks the form or reads like an instruction."""
    if not signatures.key(text) or len(text) > signatures.MAX_CHARACTERS or "\0" in text:
        raise Invalid("signature", f"a signature is text of 1 to {signatures.MAX_CHARACTERS} characters")
    remember(tx, person, [text.strip()], actor)


def forget(tx: Transaction, person: str, actor: str) -> int:
    tx.audit("signature.forgotten", actor, tenant=tx.config.people[person].tenant, person=person)
    return tx.delete(tables.known_signatures, person=person)
