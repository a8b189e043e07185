"""The door to the database: `reading` and `writing` for commands, `read` and `write` for the server."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from gateway.config.root import Config
from gateway.keyring import Keyring
from gateway.store.audit import Event
from gateway.store.bell import Bell
from gateway.store.engine import begin_writing, connect
from gateway.store.group_commit import GroupCommit
from gateway.store.migrate import migrate
from gateway.store.transaction import Transaction, flush

P = ParamSpec("P")
T = TypeVar("T")
Clock = Callable[[], float]


class Store:
    def __init__(self, config: Config, clock: Clock = time.time) -> None:
        self.clock, self.bell = clock, Bell()
        self.committed: Callable[[list[Event]], None] = lambda events: None  # Hears of each of `write`'s commits.
        self.use(config)
        self.engine = connect(config.server.database)
        migrate(self.engine)
        self._is_sqlite = self.engine.dialect.name == "sqlite"
        self._commits = GroupCommit(self.engine, self._transaction, self._announce)
        self._readers = ThreadPoolExecutor(4, "store-reader")

    def use(self, config: Config) -> None:
        self.config = config
        # Read on first use: most commands need no secret.
        self.keyring: Callable[[], Keyring] = functools.cache(lambda: Keyring.of(config.server))

    def close(self) -> None:
        self._commits.close()
        self._readers.shutdown()
        self.engine.dispose()

    @property
    def in_a_rush(self) -> bool:
        return self._commits.in_a_rush

    def _transaction(self, connection: sa.Connection) -> Transaction:
        return Transaction(connection, self.config, self.keyring, float(self.clock()))

    @contextlib.contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self.engine.connect() as connection:
            yield self._transaction(connection)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self.engine.begin() as connection:
            begin_writing(connection)
            transaction = self._transaction(connection)
            yield transaction
            flush(connection, [transaction])

    async def read(self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            with self.reading() as transaction:
                return work(transaction, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def glance(self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """`read` for a few small rows by key. On SQLite that waits for nobody, and costs less than a thread."""
        if not self._is_sqlite:
            return await self.read(work, *args, **kwargs)
        with self.reading() as transaction:
            return work(transaction, *args, **kwargs)

    async def write(self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return once the work is durable. If it raises, nothing of it is kept."""
        result: T = await self._commits.run(lambda tx: work(tx, *args, **kwargs), on_the_loop=False)
        return result

    async def jot(self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """`write` for a few small rows by key. On SQLite only the waits, for the lock and the disk, take a thread."""
        result: T = await self._commits.run(lambda tx: work(tx, *args, **kwargs), self._is_sqlite)
        return result

    def _announce(self, transactions: list[Transaction]) -> None:
        self.bell.ring({topic for transaction in transactions for topic in transaction.topics})
        self.committed([event for transaction in transactions for event in transaction.events])
