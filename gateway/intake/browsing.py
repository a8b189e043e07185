"""Lists requests for an operator, and gathers all that is known of one."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from gateway.intake import views
from gateway.intake.views import RequestView
from gateway.store import audit, tables
from gateway.store.audit import ExportedEvent
from gateway.store.records import ApprovalRecord, Execution, Request
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import NOT_STARTED, State

_requests = tables.requests.c
_SHOWN_OF_A_RECORD = ("id", "version", "hash", "person", "seat", "answer", "proof", "mode", "at", "facts")


def newest(
    tx: Transaction, most: int, states: list[State], action: str | None = None, tenant: str | None = None
) -> list[Request]:
    """The newest requests that are in one of `states`, or in any state if that list is empty."""
    query = tables.requests.select()
    if action:
        query = query.where(_requests.action == action)
    if tenant:
        query = query.where(_requests.tenant == tenant)
    not_lapsed = sa.or_(_requests.open_until.is_(None), _requests.open_until > tx.now)
    # Each of these queries uses one index. Joined by OR, they would read all of history.
    queries = [query.where(_requests.state == state, not_lapsed) for state in states] or [query]
    if State.EXPIRED in states:
        queries.append(query.where(_requests.state.in_(NOT_STARTED), _requests.open_until.between(0, tx.now)))
    found = {row.id: row for each in queries for row in tx.execute(each.order_by(_requests.id.desc()).limit(most))}
    return [Request.of(found[each]) for each in sorted(found, reverse=True)[:most]]


@dataclass(frozen=True)
class RequestDetails:
    """All that an operator is told of a request. Each list runs from the oldest to the newest."""

    request: Request
    view: RequestView
    approval_records: list[ApprovalRecord]
    executions: list[Execution]
    events: list[ExportedEvent]

    def as_json(self) -> dict[str, object]:
        """The records' evidence is left out, because a raw mail holds its grant's code and link."""
        records = [{name: getattr(record, name) for name in _SHOWN_OF_A_RECORD} for record in self.approval_records]
        return self.view.model_dump(mode="json") | {
            "tenant": self.request.tenant,
            "requester": self.request.requester,
            "idempotency_key": self.request.idempotency_key,
            "approval_records": records,
            "executions": [asdict(execution) for execution in self.executions],
            "events": self.events,
        }


def details(tx: Transaction, request: Request) -> RequestDetails:
    events = sorted(tx.rows(tables.audit, request_id=request.id), key=lambda row: row.seq)
    return RequestDetails(
        request=request,
        view=views.view(tx, request),
        approval_records=sorted(tx.all(ApprovalRecord, request_id=request.id), key=lambda record: record.at),
        executions=sorted(tx.all(Execution, request_id=request.id), key=lambda execution: execution.attempt),
        events=[audit.exported(row._asdict()) for row in events],
    )
