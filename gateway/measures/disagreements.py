"""Requests that a person called wrong, with what the agent proposed beside what the person did instead."""

import difflib
import json
from dataclasses import dataclass

import sqlalchemy as sa

from gateway.content import Payload
from gateway.store import tables
from gateway.store.records import Request, Version
from gateway.store.transaction import Row, Transaction

_LONGEST_COMPARED = 2000  # Lines. Finding the common ones takes quadratic time.


@dataclass(frozen=True)
class Disagreement:
    request_id: str
    action: str
    at: float
    kind: str
    judge: str
    note: str | None
    would_run: bool
    proposed: Payload
    instead: Payload | None  # None if the person only said no.

    def diff(self) -> list[str]:
        """Both versions whole, each line marked with -, + or a space."""
        ours, theirs = _lines(self.proposed), _lines(self.instead or {})
        if not theirs or ours == theirs or max(len(ours), len(theirs)) > _LONGEST_COMPARED:
            return [f"-{line}" for line in ours] + [f"+{line}" for line in theirs]
        return list(difflib.unified_diff(ours, theirs, n=_LONGEST_COMPARED, lineterm=""))[3:]


def _lines(payload: Payload) -> list[str]:
    lines = []
    for name, value in payload.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lines += [f"{name}:", *(f"  {line}" for line in text.splitlines())] if "\n" in text else [f"{name}: {text}"]
    return lines


def _of(tx: Transaction, row: Row) -> Disagreement:
    proposed = tx.get(Version, request_id=row.request_id, number=row.version).payload
    about = (row.request_id, row.action, row.at, row.kind, row.judge, row.note, row.would_run)
    return Disagreement(*about, proposed, proposed | row.instead if row.instead else None)


def of(tx: Transaction, request: Request) -> Disagreement | None:
    row = tx.row(tables.judgements, request_id=request.id)
    return _of(tx, row) if row and row.wrong else None


def newest(tx: Transaction, tenant: str | None, action: str | None = None, most: int = 20) -> list[Disagreement]:
    columns = tables.judgements.c
    only = [columns[name] == value for name, value in (("tenant", tenant), ("action", action)) if value]
    query = tables.judgements.select().where(columns.wrong == sa.true(), *only).order_by(columns.at.desc())
    return [_of(tx, row) for row in tx.execute(query.limit(most)).all()]
