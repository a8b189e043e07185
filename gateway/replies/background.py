"""What the gateway knows that bears on reading one grant's replies."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from gateway.approvals import eligibility, grants
from gateway.config.directory import Person
from gateway.replies import known_signatures
from gateway.store import tables
from gateway.store.records import Grant
from gateway.store.statements import Statement
from gateway.store.transaction import Transaction
from inbound.replies.originals import Original
from inbound.replies.reading import Context

_notices = tables.notices.c
_SENT = Statement(
    sa.select(_notices.fingerprint).where(_notices.grant_id == sa.bindparam("grant")).order_by(_notices.id.desc())
)


@dataclass(frozen=True)
class Background:
    grant: Grant
    person: Person
    signatures: list[str]
    notices: list[bytes]  # Compressed, the newest first.

    def context(self, covers: Collection[str]) -> Context:
        sent = [Original(*zlib.decompress(notice).decode().split("\0", 1)) for notice in self.notices]
        return Context((self.person.name,), self.signatures, sent, covers)


def by_code(tx: Transaction, code: str) -> Background | None:
    grant = grants.by_code(tx, code)
    return of(tx, grant) if grant and eligibility.is_holder(tx.config, grant) else None


def of(tx: Transaction, grant: Grant) -> Background:
    notices = [tx.keyring.unseal(row.fingerprint) for row in tx.query(_SENT, grant=grant.id) if row.fingerprint]
    return Background(grant, tx.config.people[grant.person], known_signatures.of(tx, grant.person), notices)
