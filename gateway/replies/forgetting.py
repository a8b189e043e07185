"""Forgets what was kept for reading a grant's replies, once none of them can count any more."""

import sqlalchemy as sa

from gateway.core import Gateway
from gateway.store import tables
from gateway.store.tables import refused_replies
from gateway.store.transaction import Transaction

KEPT_SECONDS = 30 * 86400
_BATCH = 200  # Grants in one transaction.


async def forget_old(gateway: Gateway) -> None:
    while await gateway.store.write(_forget_some):
        pass


def _forget_some(tx: Transaction) -> int:
    notices, forgotten = tables.notices.c, 0
    for table in (tables.handled_mail, refused_replies):
        if keys := _old(tx, table.c.grant_id, table.c.grant_id, table.c.at):
            forgotten += tx.execute(table.delete().where(table.c.grant_id.in_(keys))).rowcount
    if keys := _old(tx, notices.id, notices.grant_id, notices.created_at, notices.fingerprint.is_not(None)):
        forgotten += tx.execute(tables.notices.update().where(notices.id.in_(keys)).values(fingerprint=None)).rowcount
    return forgotten


def _old(
    tx: Transaction, key: sa.Column[str], grant_id: sa.Column[str], at: sa.Column[float], *more: sa.ColumnElement[bool]
) -> list[str]:
    grants, before = tables.grants.c, tx.now - KEPT_SECONDS
    may_count = sa.exists().where(grants.id == grant_id, grants.expires_at > before)
    return list(tx.execute(sa.select(key).where(at <= before, ~may_count, *more).order_by(at).limit(_BATCH)).scalars())
