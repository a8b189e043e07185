"""Requests as operators look for them and read them."""

from typing import Any

import sqlalchemy as sa

from gateway.approvals import views
from gateway.store import audit, tables
from gateway.store.records import NOT_STARTED, ApprovalRecord, Request, State
from gateway.store.transaction import Transaction

_requests = tables.requests.c


def newest(
    tx: Transaction, most: int, states: list[State] | None = None, before: str | None = None, **equal: str | None
) -> list[Request]:
    """`before` is a request's id, for the next page. `equal` names columns; a None matches everything."""
    query = tables.requests.select().where(*(_requests[name] == value for name, value in equal.items() if value))
    if before:
        query = query.where(_requests.id < before)
    if states:
        lapsed = sa.and_(_requests.state.in_(NOT_STARTED), _requests.open_until <= tx.now)
        running = sa.or_(_requests.open_until.is_(None), _requests.open_until > tx.now)
        in_state = sa.and_(_requests.state.in_(states), running)
        query = query.where(sa.or_(in_state, lapsed) if State.EXPIRED in states else in_state)
    return [Request.of(row) for row in tx.execute(query.order_by(_requests.id.desc()).limit(most))]


def dossier(tx: Transaction, request: Request) -> dict[str, Any]:
    """All that is known of a request, less its grants and raw mail."""
    records = sorted(tx.all(ApprovalRecord, request_id=request.id), key=lambda record: record.at)
    executions = sorted(tx.rows(tables.executions, request_id=request.id), key=lambda row: row.attempt)
    events = sorted(tx.rows(tables.audit, request_id=request.id), key=lambda row: row.seq)
    shown = ("id", "version", "hash", "person", "seat", "answer", "proof", "mode", "at", "facts")
    return views.view(tx, request).model_dump(mode="json") | {
        "tenant": request.tenant,
        "requester": request.requester,
        "idempotency_key": request.idempotency_key,
        "approval_records": [{name: getattr(record, name) for name in shown} for record in records],
        "executions": [row._asdict() for row in executions],
        "events": [audit.exported(row._asdict()) for row in events],
    }
