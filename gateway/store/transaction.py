"""One unit of work: its rows, its audit events, its counts and whom it wakes are kept or lost together."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from gateway.config.root import Config
from gateway.keyring import Keyring, canonical
from gateway.store import audit, tables
from gateway.store.records import Record, Request
from gateway.store.schema import metadata

R = TypeVar("R", bound=Record)
Row = sa.Row[*tuple[Any, ...]]
DAY = 86400

_ADD_TO_TALLY = sa.text(
    "INSERT INTO tallies (tenant, action, name, day, count) VALUES (:tenant, :action, :name, :day, :count) "
    "ON CONFLICT (tenant, action, name, day) DO UPDATE SET count = tallies.count + excluded.count"
)


@functools.cache
def _statement(verb: str, table: sa.Table, where: tuple[str, ...]) -> sa.Executable:
    """Building a statement costs more than running it, so each shape is built once."""
    match = [table.c[name] == sa.bindparam(f"where_{name}") for name in where]
    statement: sa.Executable = table.insert() if verb == "insert" else getattr(table, verb)().where(*match)
    return statement


class Transaction:
    """A writing transaction is alone in the database, on every machine: what it reads holds until it commits."""

    def __init__(self, connection: sa.Connection, config: Config, keyring: Callable[[], Keyring], now: float) -> None:
        self.connection, self.config, self.now = connection, config, now
        self._keyring = keyring
        self.events: list[dict[str, Any]] = []
        self.counts: Counter[tuple[str, str, str, int]] = Counter()
        self.topics: set[str] = set()

    @property
    def keyring(self) -> Keyring:
        return self._keyring()

    def execute(self, statement: sa.Executable, **values: Any) -> sa.CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def _run(
        self, verb: str, table: sa.Table, where: dict[str, Any], **values: Any
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        match = {f"where_{name}": value for name, value in where.items()}
        return self.connection.execute(_statement(verb, table, tuple(where)), match | values)

    def rows(self, table: sa.Table, /, **where: Any) -> Sequence[Row]:
        return self._run("select", table, where).all()

    def row(self, table: sa.Table, /, **where: Any) -> Row | None:
        return self._run("select", table, where).first()

    def insert(self, table: sa.Table, /, **values: Any) -> None:
        self.connection.execute(_statement("insert", table, ()), values)

    def update(self, table: sa.Table, where: dict[str, Any], /, **values: Any) -> int:
        return self._run("update", table, where, **values).rowcount

    def delete(self, table: sa.Table, /, **where: Any) -> int:
        return self._run("delete", table, where).rowcount

    def put(self, table: sa.Table, where: dict[str, Any], /, **values: Any) -> None:
        if not self.update(table, where, **values):
            self.insert(table, **where, **values)

    def all(self, kind: type[R], /, **where: Any) -> list[R]:
        return [kind.of(row) for row in self.rows(metadata.tables[kind.table], **where)]

    def find(self, kind: type[R], /, **where: Any) -> R | None:
        row = self.row(metadata.tables[kind.table], **where)
        return None if row is None else kind.of(row)

    def get(self, kind: type[R], /, **where: Any) -> R:
        return kind.of(self._run("select", metadata.tables[kind.table], where).one())

    def add(self, record: R) -> R:
        self.insert(metadata.tables[record.table], **vars(record))
        return record

    def change(self, record: Record, /, **values: Any) -> None:
        table = metadata.tables[record.table]
        self.update(table, {column.name: getattr(record, column.name) for column in table.primary_key}, **values)
        vars(record).update(values)

    def audit(
        self, event: str, actor: str, request: Request | None = None, /, *, tenant: str | None = None, **data: Any
    ) -> None:
        """`data` names things by id and hash. It never holds a body, a code, a link or a key."""
        about = {"tenant": request.tenant if request else tenant, "request_id": request.id if request else None}
        self.events.append({"at": self.now, "event": event, "actor": actor, "data": canonical(data)} | about)

    def count(self, tenant: str, action: str, name: str, amount: int = 1, at: float | None = None) -> None:
        self.counts[tenant, action, name, int((self.now if at is None else at) // DAY)] += amount

    def wake(self, topic: str) -> None:
        """Tell those who wait for `topic`, once this has committed."""
        self.topics.add(topic)


def flush(connection: sa.Connection, transactions: Sequence[Transaction]) -> set[str]:
    """Write what the transactions of one commit have gathered; give the topics to wake."""
    if events := [event for transaction in transactions for event in transaction.events]:
        audit.append(connection, events)
    counts: Counter[tuple[str, str, str, int]] = Counter()
    for transaction in transactions:
        counts.update(transaction.counts)
    if counts:
        names = tables.tallies.columns.keys()
        connection.execute(_ADD_TO_TALLY, [dict(zip(names, (*key, n), strict=True)) for key, n in counts.items()])
    return {topic for transaction in transactions for topic in transaction.topics}
