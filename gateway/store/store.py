"""The door to the database: `reading` and `writing` for commands, `read` and `write` for the server."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from gateway.config.root import Config
from gateway.keyring import Keyring
from gateway.store.audit import Event
from gateway.store.bell import Bell
from gateway.store.engine import begin_writing, connect
from gateway.store.migrate import migrate
from gateway.store.statements import Statement
from gateway.store.transaction import Transaction, flush

P = ParamSpec("P")
T = TypeVar("T")
Clock = Callable[[], float]

_MOST_PER_COMMIT = 64
_SAVEPOINT, _ROLLBACK, _RELEASE = (
    Statement(sa.text(f"{verb}SAVEPOINT job")) for verb in ("", "ROLLBACK TO ", "RELEASE ")
)


@dataclass
class _Job:
    work: Callable[[Transaction], Any]
    done: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Store:
    def __init__(self, config: Config, clock: Clock = time.time) -> None:
        self.clock, self.bell = clock, Bell()
        self.committed: Callable[[list[Event]], None] = lambda events: None  # Hears of each of `write`'s commits.
        self.use(config)
        self.engine = connect(config.server.database)
        migrate(self.engine)
        self._queue: list[_Job] = []
        self._committer: asyncio.Task[None] | None = None
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(4, "store-reader")

    def use(self, config: Config) -> None:
        self.config = config
        # Read on first use: most commands need no secret.
        self.keyring: Callable[[], Keyring] = functools.cache(lambda: Keyring.of(config.server))

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self.engine.dispose()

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
        if self.engine.dialect.name != "sqlite":
            return await self.read(work, *args, **kwargs)
        with self.reading() as transaction:
            return work(transaction, *args, **kwargs)

    async def write(self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return once the work is durable. If it raises, nothing of it is kept."""
        job = _Job(lambda tx: work(tx, *args, **kwargs), asyncio.get_running_loop().create_future())
        self._queue.append(job)
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_queue())
        result: T = await job.done
        return result

    async def _commit_queue(self) -> None:
        """Jobs that arrive during one commit share the next, and so one wait for the disk."""
        while self._queue:
            jobs, self._queue = self._queue[:_MOST_PER_COMMIT], self._queue[_MOST_PER_COMMIT:]
            try:
                self.bell.ring(await asyncio.get_running_loop().run_in_executor(self._writer, self._commit, jobs))
            except Exception as error:
                for job in jobs:
                    job.error = error
            for job in jobs:
                if job.done.cancelled():
                    continue
                if job.error:
                    job.done.set_exception(job.error)
                else:
                    job.done.set_result(job.result)

    def _commit(self, jobs: list[_Job]) -> set[str]:
        kept = []
        with self.engine.begin() as connection:
            begin_writing(connection)
            for job in jobs:
                transaction = self._transaction(connection)
                _SAVEPOINT.run(connection)
                try:
                    job.result = job.work(transaction)
                except sa.exc.OperationalError:
                    raise  # The database itself is in trouble, and may have dropped the whole transaction.
                except Exception as error:
                    job.error = error
                    _ROLLBACK.run(connection)
                else:
                    kept.append(transaction)
                _RELEASE.run(connection)
            topics = flush(connection, kept)
        self.committed([event for transaction in kept for event in transaction.events])
        return topics
