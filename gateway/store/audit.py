"""The audit chain: each event's hash covers the one before it."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from gateway.keyring import canonical
from gateway.store.tables import audit

GENESIS = "0" * 64
_HEAD = sa.select(audit.c.seq, audit.c.hash).order_by(audit.c.seq.desc()).limit(1)
_INSERT = audit.insert()


class BrokenChain(Exception):
    pass


def chained_hash(previous: str, event: dict[str, Any]) -> str:
    fields = [event[name] for name in ("seq", "at", "event", "actor", "tenant", "request_id", "data")]
    return hashlib.sha256(canonical([previous, *fields]).encode()).hexdigest()


def head(connection: sa.Connection) -> tuple[int, str]:
    last = connection.execute(_HEAD).first()
    return (last.seq, last.hash) if last else (0, GENESIS)


def append(connection: sa.Connection, events: list[dict[str, Any]]) -> None:
    seq, previous = head(connection)
    for event in events:
        event["seq"] = seq = seq + 1
        event["hash"] = previous = chained_hash(previous, event)
    connection.execute(_INSERT, events)


def rows(connection: sa.Connection) -> Iterator[dict[str, Any]]:
    query = audit.select().order_by(audit.c.seq).execution_options(yield_per=2000)
    return (row._asdict() for row in connection.execute(query))


def exported(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"data": json.loads(row["data"])}


def verify(connection: sa.Connection) -> int:
    """The number of events, if none is changed or missing."""
    count, previous = 0, GENESIS
    for count, row in enumerate(rows(connection), 1):
        if row["seq"] != count:
            raise BrokenChain(f"event {count} is missing")
        if row["hash"] != chained_hash(previous, row):
            raise BrokenChain(f"event {count} does not match its hash")
        previous = row["hash"]
    return count
