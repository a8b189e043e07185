"""Works off a table of due rows. Rows in one lane share a server, and a slow lane holds up no other."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable

import sqlalchemy as sa

from gateway.core import Gateway
from gateway.store.bell import POLL_SECONDS
from gateway.store.transaction import Transaction

log = logging.getLogger(__name__)

LEASE_SECONDS = 10
PER_LANE = 8
_BATCH = 64


def backoff(tries: int) -> float:
    """Seconds until the next try: 1, 2, 4 and so on, up to five minutes."""
    return float(min(2 ** min(tries - 1, 9), 300))


class Pump:
    """`work` takes the row by moving its `due_at` ahead, as a lease. While it runs, the pump renews that lease."""

    def __init__(
        self,
        gateway: Gateway,
        topic: str,
        table: sa.Table,
        work: Callable[[str], Awaitable[None]],
        leased: Callable[[], list[str]],
    ) -> None:
        self._gateway, self._topic, self._work, self._leased = gateway, topic, work, leased
        self._running: dict[str, str] = {}
        row = table.c
        self._due = (
            sa.select(row.id, row.lane)
            .where(row.due_at <= sa.bindparam("now"), row.lane.not_in(sa.bindparam("full", expanding=True)))
            .order_by(row.due_at)
            .limit(_BATCH)
        )
        self._table = table

    async def run(self) -> None:
        """Until the gateway stops; then what is in flight finishes."""
        heartbeat = asyncio.create_task(self._renew_leases())
        try:
            async with asyncio.TaskGroup() as tasks:
                with self._gateway.store.bell.listening(self._topic) as bell:
                    while not self._gateway.stopping.is_set():
                        await self._start_due(tasks)
                        await bell.next()
        finally:
            heartbeat.cancel()

    async def _start_due(self, tasks: asyncio.TaskGroup) -> None:
        def due(tx: Transaction, full: list[str]) -> list[tuple[str, str]]:
            return [(row.id, row.lane) for row in tx.execute(self._due, now=tx.now, full=full)]

        while not self._gateway.stopping.is_set():
            busy = Counter(self._running.values())
            try:
                rows = await self._gateway.store.read(due, [lane for lane, count in busy.items() if count >= PER_LANE])
            except sa.exc.SQLAlchemyError:
                log.exception("the %s cannot read the database", self._topic)
                await asyncio.sleep(POLL_SECONDS)
                return
            started = len(self._running)
            for row_id, lane in rows:
                if row_id not in self._running and busy[lane] < PER_LANE:
                    busy[lane] += 1
                    self._running[row_id] = lane
                    tasks.create_task(self._one(row_id))
            if len(rows) < _BATCH or started == len(self._running):
                return

    async def _one(self, row_id: str) -> None:
        try:
            await self._work(row_id)
        except Exception:
            log.exception("the %s failed on %s", self._topic, row_id)
            await self._step_back(row_id)
        finally:
            del self._running[row_id]
            self._gateway.store.bell.ring([self._topic])

    async def _step_back(self, row_id: str) -> None:
        """So that a row that keeps failing neither spins nor keeps its place in the lane."""
        row = self._table.c
        later = self._table.update().where(row.id == row_id, row.due_at <= sa.bindparam("now"))
        try:
            await self._gateway.store.write(lambda tx: tx.execute(later.values(due_at=tx.now + 3), now=tx.now))
        except sa.exc.SQLAlchemyError:
            await asyncio.sleep(2 * POLL_SECONDS)

    async def _renew_leases(self) -> None:
        def renew(tx: Transaction) -> None:
            # Asked inside the transaction, so that a row that has been settled meanwhile is left alone.
            held = self._table.update().where(self._table.c.id.in_(self._leased()), self._table.c.due_at.is_not(None))
            tx.execute(held.values(due_at=tx.now + LEASE_SECONDS))

        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            if self._leased():
                try:
                    await self._gateway.store.write(renew)
                except sa.exc.SQLAlchemyError:
                    log.exception("the %s cannot renew its leases", self._topic)
