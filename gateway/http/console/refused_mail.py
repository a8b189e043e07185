"""Finds mail that decided nothing in the audit log. One page reads only a limited number of events."""

import json
from collections import Counter
from dataclasses import dataclass, field

from gateway.http.console.operators import Operator
from gateway.store.tables import audit
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import Proof

_EVENTS = ("mail.refused", "mail.set-aside", "mail.ignored", "answer.unclear", "answer.unreadable", "answer.refused")
_MOST_LISTED = 50
_MOST_EXAMINED = 1000


@dataclass(frozen=True)
class RefusedMail:
    at: float
    event: str
    request_id: str | None
    step: str | None  # The step of reading a reply that refused it.
    person: str  # Whose code it carried.
    reason: str | None


@dataclass
class Refusals:
    listed: list[RefusedMail] = field(default_factory=list)
    counted: Counter[tuple[str, str]] = field(default_factory=Counter)  # Mail that anyone can send, by event and rule.
    back_to: float | None = None  # The time of the oldest event on this page.
    older: int | None = None  # The `before` that leads to the next page, if there is one.


def newest(tx: Transaction, operator: Operator, before: int | None) -> Refusals:
    query = audit.select().order_by(audit.c.seq.desc()).limit(_MOST_EXAMINED + 1)
    if before:
        query = query.where(audit.c.seq < before)
    rows = [row for event in _EVENTS for row in tx.execute(query.where(audit.c.event == event))]
    rows.sort(key=lambda row: -row.seq)
    # Mail without a known code belongs to no tenant. It may have been meant for any, so only a sole tenant sees it.
    tenants = {operator.tenant, None} if len(tx.config.tenants) == 1 else {operator.tenant}
    found = Refusals()
    for examined, row in enumerate(rows):
        if len(found.listed) == _MOST_LISTED or examined == _MOST_EXAMINED:
            found.older = row.seq + 1
            break
        if row.tenant not in tenants or (row.request_id and not operator.sees_request(tx, row.request_id)):
            continue
        data, found.back_to = json.loads(row.data), row.at
        if "count" in data:
            found.counted[row.event, data["rule"]] += data["count"]
        elif data.get("proof", Proof.REPLY) == Proof.REPLY:
            mail = RefusedMail(
                at=row.at,
                event=row.event,
                request_id=row.request_id,
                step=data.get("step"),
                person=data.get("person") or row.actor.removeprefix("person:"),
                reason=data.get("reason") or data.get("cause"),
            )
            found.listed.append(mail)
    return found
