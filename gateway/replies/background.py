"""What the gateway knows that bears on one grant's replies."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from gateway.authority import eligibility, grants
from gateway.config.directory import Person
from gateway.replies import clarifying, standing_text
from gateway.store import tables
from gateway.store.records import Grant
from gateway.store.statements import Statement
from gateway.store.transaction import Transaction
from inbound.replies.originals import Original
from inbound.replies.reading import Context

_notices = tables.notices.c
_SENT = Statement(
    sa.select(_notices.fingerprint, _notices.facts)
    .where(_notices.grant_id == sa.bindparam("grant"), _notices.fingerprint.is_not(None))
    .order_by(_notices.id.desc())
)


@dataclass(frozen=True)
class Holder:
    grant: Grant
    person: Person


@dataclass(frozen=True)
class Background:
    """For reading a reply. It is fetched only once the reply is authenticated, so that a forgery costs little."""

    names: tuple[str, ...]  # The holder's name and addresses.
    gateway: tuple[str, str]  # Ours.
    standing: list[str]
    notices: list[tuple[bytes, tuple[str, ...] | None]]  # Each compressed, with what it showed; the newest first.

    @property
    def size(self) -> int:
        return sum(len(text) for text, _ in self.notices)

    def context(self, covers: Collection[str]) -> Context:
        texts = ((zlib.decompress(text).decode().split("\0"), showed) for text, showed in self.notices)
        sent = [Original(plain, html, "".join(subject), showed) for (plain, html, *subject), showed in texts]
        return Context(self.names, self.gateway, self.standing, sent, covers)


def holder_of(tx: Transaction, code: str) -> Holder | None:
    grant = grants.by_code(tx, code)
    return Holder(grant, tx.config.people[grant.person]) if grant and eligibility.is_holder(tx.config, grant) else None


def of(tx: Transaction, holder: Holder) -> Background:
    sent = tx.query(_SENT, grant=holder.grant.id)
    return Background(
        names=(holder.person.name, *holder.person.addresses),
        gateway=(tx.config.approvals.name, tx.config.approvals.address),
        standing=standing_text.of(tx, holder.grant.person),
        notices=[(tx.keyring.unseal(row.fingerprint), clarifying.shown_by(row.facts)) for row in sent],
    )
