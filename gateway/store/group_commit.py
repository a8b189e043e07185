"""Writes that arrive during one commit share the next, and so one wait for the disk. Each succeeds or fails alone."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from gateway.store.engine import begin_writing
from gateway.store.statements import Statement
from gateway.store.transaction import Transaction, flush

T = TypeVar("T")

_MOST_PER_COMMIT = 8  # With a cap, some callers get their answer under load while the others' writes wait.
_SAVEPOINT, _ROLLBACK, _RELEASE = (
    Statement(sa.text(f"{verb}SAVEPOINT job")) for verb in ("", "ROLLBACK TO ", "RELEASE ")
)


@dataclass
class _Job:
    work: Callable[[Transaction], Any]
    done: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class GroupCommit:
    def __init__(
        self,
        engine: sa.Engine,
        transaction_on: Callable[[sa.Connection], Transaction],
        announce: Callable[[list[Transaction]], None],
    ) -> None:
        self._engine, self._transaction_on, self._announce = engine, transaction_on, announce
        self._queue: list[_Job] = []
        self._committer: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "store-writer")

    def close(self) -> None:
        self._thread.shutdown()

    async def run(self, work: Callable[[Transaction], Any]) -> Any:
        self._queue.append(job := _Job(work, asyncio.get_running_loop().create_future()))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_queue())
        return await job.done

    async def _commit_queue(self) -> None:
        while self._queue:
            jobs: list[_Job] = []
            try:
                self._announce(await self._commit(jobs))
            except Exception as error:
                for job in jobs or self._take(jobs):
                    job.error = error
            for job in jobs:
                if job.done.cancelled():
                    continue
                if job.error:
                    job.done.set_exception(job.error)
                else:
                    job.done.set_result(job.result)

    def _take(self, jobs: list[_Job]) -> list[_Job]:
        jobs += self._queue[:_MOST_PER_COMMIT]
        del self._queue[:_MOST_PER_COMMIT]
        return jobs

    async def _commit(self, jobs: list[_Job]) -> list[Transaction]:
        """Fills `jobs` once it has the lock, so that those who came during that wait are among them."""
        connection = await self._in_thread(self._begin)
        try:
            kept = await self._in_thread(functools.partial(self._work, connection, self._take(jobs)))
        except BaseException:
            self._thread.submit(connection.close)  # After any work that is still running.
            raise
        await asyncio.shield(self._in_thread(lambda: _finish(connection)))
        return kept

    def _in_thread(self, step: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, step)

    def _begin(self) -> sa.Connection:
        connection = self._engine.connect()
        try:
            begin_writing(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _work(self, connection: sa.Connection, jobs: list[_Job]) -> list[Transaction]:
        kept = []
        for job in jobs:
            transaction = self._transaction_on(connection)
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
        flush(connection, kept)
        return kept


def _finish(connection: sa.Connection) -> None:
    with connection:
        connection.commit()
