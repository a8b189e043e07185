"""Mail that decided nothing, from the audit log, a bounded stretch at a time."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from gateway.http.console.operators import Operator
from gateway.store.tables import audit
from gateway.store.transaction import Transaction

_EVENTS = ("mail.refused", "mail.set-aside", "mail.ignored", "answer.unclear", "answer.unreadable", "answer.refused")
PAGE, _WINDOW = 50, 1000


@dataclass(frozen=True)
class Stretch:
    singly: list[dict[str, Any]]
    in_bulk: Counter[tuple[str, str]]  # By event and rule.
    back_to: float | None
    older: int | None


def newest(tx: Transaction, operator: Operator, before: int | None) -> Stretch:
    latest = audit.select().where(*([audit.c.seq < before] if before else [])).order_by(audit.c.seq.desc())
    rows = [row for event in _EVENTS for row in tx.execute(latest.where(audit.c.event == event).limit(_WINDOW + 1))]
    rows.sort(key=lambda row: -row.seq)
    # Mail without a known code belongs to no tenant, and may have been meant for any.
    tenants = {operator.tenant, None} if len(tx.config.tenants) == 1 else {operator.tenant}
    singly: list[dict[str, Any]] = []
    in_bulk: Counter[tuple[str, str]] = Counter()
    back_to = None
    for examined, row in enumerate(rows):
        if len(singly) == PAGE or examined == _WINDOW:
            return Stretch(singly, in_bulk, back_to, row.seq + 1)
        data = json.loads(row.data)
        if row.tenant not in tenants or (row.request_id and not operator.sees_request(tx, row.request_id)):
            continue
        back_to = row.at
        if "count" in data:
            in_bulk[row.event, data["rule"]] += data["count"]
        elif data.get("proof", "reply") == "reply":
            about = {"at": row.at, "event": row.event, "request_id": row.request_id, "step": data.get("step")}
            person = data.get("person") or row.actor.removeprefix("person:")
            singly.append(about | {"person": person, "reason": data.get("reason") or data.get("cause")})
    return Stretch(singly, in_bulk, back_to, None)
