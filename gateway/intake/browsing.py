"""Requests as operators look for them and read them."""

from typing import Any

import sqlalchemy as sa

from gateway.intake import views
from gateway.store import audit, tables
from gateway.store.records import ApprovalRecord, Request
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import NOT_STARTED, State

_requests = tables.requests.c


def newest(tx: Transaction, most: int, states: list[State], **equal: str | None) -> list[Request]:
    """`equal` names columns; a None matches everything."""
    query = tables.requests.select().where(*(_requests[name] == value for name, value in equal.items() if value))
    running = sa.or_(_requests.open_until.is_(None), _requests.open_until > tx.now)
    # One query for each index: joined by OR, they would pass over all of history.
    queries = [query.where(_requests.state == state, running) for state in states] or [query]
    if State.EXPIRED in states:
        queries.append(query.where(_requests.state.in_(NOT_STARTED), _requests.open_until.between(0, tx.now)))
    found = {row.id: row for each in queries for row in tx.execute(each.order_by(_requests.id.desc()).limit(most))}
    return [Request.of(found[each]) for each in sorted(found, reverse=True)[:most]]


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
