"""What is known to stand in a person's replies without being said by them: signatures, footers, banners and labels."""

from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from gateway.keyring import digest
from gateway.refusals import Invalid
from gateway.store import tables
from gateway.store.statements import Statement
from gateway.store.transaction import Row, Transaction
from inbound.replies import standing
from inbound.replies.scrubbing import scrubbed

MOST_PER_PERSON = 500  # Paragraphs that stand; as many again may wait for a second confirmation.
BY_REPETITION = "0.1"
"""In place of a request's id: release 0.1 learned this from a reply that was sent twice."""

_table = tables.known_signatures
_known = _table.c
_STANDS = _known.confirmed_once_on.is_(None)
_OF_SEVERAL = sa.select(_known.digest).where(_STANDS).group_by(_known.digest).having(sa.func.count() > 1)
_THEIRS_OR_OF_SEVERAL = Statement(
    sa.select(_known.person, _known.digest, _known.text).where(
        _STANDS, (_known.person == sa.bindparam("person")) | _known.digest.in_(_OF_SEVERAL)
    )
)


def of(tx: Transaction, person: str) -> list[str]:
    """Their own, and what two people of their tenant have."""
    people, rows = tx.config.people, tx.query(_THEIRS_OR_OF_SEVERAL, person=person)
    rows = [row for row in rows if row.person in people and people[row.person].tenant == people[person].tenant]
    holders = Counter(row.digest for row in rows)
    return list({row.digest: row.text for row in rows if row.person == person or holders[row.digest] > 1}.values())


def own(tx: Transaction, person: str, confirmed_once_on: str | None = None) -> list[str]:
    return [row.text for row in _rows(tx, person) if row.confirmed_once_on == confirmed_once_on]


def confirm(tx: Transaction, person: str, request_id: str, came_back: Sequence[str], shown: Sequence[str]) -> list[str]:
    """After an "Approve anyway" to a clarify that showed some text. Gives what stands from now on.

    A signature comes back by itself in that reply, and a typed remark does not. A banner may not either, since a
    prepared reply quotes nothing, so text also stands once it has been confirmed on two requests.
    """
    waiting = [row for row in _rows(tx, person) if row.confirmed_once_on not in (None, request_id)]
    confirmed_before = standing.ShownText(row.text for row in waiting)
    learned = [*came_back, *filter(confirmed_before.has, shown)]
    if learned:
        remember(tx, person, learned)
    for text in shown:
        if tx.row(_table, person=person, digest=_digest_of(text)) is None:
            _put(tx, person, text, request_id)
    _forget_oldest(tx, person)
    return standing.once_each(learned)


def remember(tx: Transaction, person: str, texts: Sequence[str], actor: str | None = None) -> None:
    for row in _rows(tx, person):
        if row.confirmed_once_on and any(map(standing.ShownText([row.text]).has, texts)):
            tx.delete(_table, person=person, digest=row.digest)
    for text in texts:
        _put(tx, person, text, None)
    _forget_oldest(tx, person)
    tenant, learned = tx.config.people[person].tenant, digest(sorted(map(standing.key, texts)))
    tx.audit("signature.learned", actor or f"person:{person}", tenant=tenant, person=person, digest=learned)


def vouch_for(tx: Transaction, person: str, text: str, actor: str) -> None:
    """An operator's word that a text stands."""
    if "\0" in text:
        raise Invalid("signature", "the text has a NUL character; save it as plain UTF-8 text")
    if len(text) > standing.MAX_CHARACTERS or not standing.key(text):
        raise Invalid("signature", f"a signature is text of 1 to {standing.MAX_CHARACTERS:,} characters")
    remember(tx, person, ["\n".join(map(str.rstrip, scrubbed(text).strip().split("\n")))], actor)


def forget(tx: Transaction, person: str, actor: str) -> int:
    tx.audit("signature.forgotten", actor, tenant=tx.config.people[person].tenant, person=person)
    return tx.delete(_table, person=person)


def _rows(tx: Transaction, person: str) -> list[Row]:
    return sorted(tx.rows(_table, person=person), key=lambda row: (row.learned_at, row.text))


def _digest_of(text: str) -> str:
    return digest([standing.key(text)])


def _put(tx: Transaction, person: str, text: str, confirmed_once_on: str | None) -> None:
    where = {"person": person, "digest": _digest_of(text)}
    tx.put(_table, where, text=text, learned_at=tx.now, confirmed_once_on=confirmed_once_on)


def _forget_oldest(tx: Transaction, person: str) -> None:
    rows = _rows(tx, person)
    for stands in (True, False):
        for row in [row for row in rows if (row.confirmed_once_on is None) == stands][:-MOST_PER_PERSON]:
            tx.delete(_table, person=person, digest=row.digest)
