"""Erases mail and what was made of it when its period ends. The audit chain holds none of it, so it stays whole."""

import sqlalchemy as sa

from gateway.authority import leaks
from gateway.authority.lifecycle import SYSTEM
from gateway.config.workflows import Workflow
from gateway.core import Gateway
from gateway.store import tables
from gateway.store.tables import workflow_extractions, workflow_mail
from gateway.store.transaction import Transaction

_BATCH = 100  # One transaction erases so many rows, because a mail may be 25 MB and other writers wait meanwhile.
_PERIODS = {"keep_raw": workflow_mail, "keep_extracted": workflow_extractions}


async def enforce(gateway: Gateway) -> None:
    while await gateway.store.write(_erase_some):
        pass
    await gateway.store.write(leaks.forget_old)


def _erase_some(tx: Transaction) -> int:
    erased = {"keep_originals": _erase(tx, tables.sources.c.request_id, _old_original(tx))}
    for period, table in _PERIODS.items():
        workflow, created_at = table.c.workflow, table.c.created_at
        due = [
            sa.and_(workflow == name, created_at <= tx.now - getattr(settings, period))
            for name, settings in tx.config.workflows.items()
        ]
        usual = Workflow.model_fields[period].default  # This applies to workflows that have left the config.
        due.append(sa.and_(workflow.not_in(list(tx.config.workflows)), created_at <= tx.now - usual))
        erased[period] = _erase(tx, table.c.run_id, sa.or_(*due))
    if any(erased.values()):
        tx.audit("retention.erased", SYSTEM, rows=erased)
    return sum(erased.values())


def _old_original(tx: Transaction) -> sa.ColumnElement[bool]:
    """Spares the source of a request that is still open, because its approver needs to see it."""
    sources, requests = tables.sources.c, tables.requests.c
    is_open = sa.exists().where(requests.id == sources.request_id, requests.open_until > tx.now)
    return sa.and_(sources.created_at <= tx.now - tx.config.mailroom.keep_originals, ~is_open)


def _erase(tx: Transaction, key: sa.Column[str], due: sa.ColumnElement[bool]) -> int:
    keys = tx.execute(sa.select(key).where(due).limit(_BATCH)).scalars().all()
    return tx.execute(key.table.delete().where(key.in_(keys))).rowcount if keys else 0
