"""What the gateway knows that bears on reading one grant's replies."""

import json
import zlib
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from gateway.approvals import eligibility, grants
from gateway.config.directory import Person
from gateway.replies import known_signatures
from gateway.store import tables
from gateway.store.records import Grant
from gateway.store.transaction import Transaction
from inbound.replies.originals import Original
from inbound.replies.reading import Context

_notices = tables.notices.c
_SENT = sa.select(_notices.fingerprint).where(_notices.grant_id == sa.bindparam("grant")).order_by(_notices.id.desc())
_SENT_ABOUT_REQUEST = _SENT.where(_notices.request_id == sa.bindparam("request"))
_SENT_TO_PERSON = _SENT.where(_notices.recipient == sa.bindparam("person"), _notices.request_id.is_(None))


@dataclass(frozen=True)
class Background:
    grant: Grant
    person: Person
    signatures: list[str]
    notices: list[bytes]  # Compressed, the newest first.

    def context(self, covers: Collection[str]) -> Context:
        sent = (json.loads(zlib.decompress(notice)) for notice in self.notices)
        return Context((self.person.name,), self.signatures, [Original(n["plain"], n["html"]) for n in sent], covers)


def by_code(tx: Transaction, code: str) -> Background | None:
    grant = grants.by_code(tx, code)
    return of(tx, grant) if grant and eligibility.is_holder(tx.config, grant) else None


def of(tx: Transaction, grant: Grant) -> Background:
    if grant.request_id:
        sealed = tx.execute(_SENT_ABOUT_REQUEST, grant=grant.id, request=grant.request_id).scalars()
    else:
        sealed = tx.execute(_SENT_TO_PERSON, grant=grant.id, person=grant.person).scalars()
    notices = [tx.keyring.unseal(notice) for notice in sealed if notice]
    return Background(grant, tx.config.people[grant.person], known_signatures.of(tx, grant.person), notices)
