"""Works off a table of due rows. Rows in one lane share a server, and a slow lane holds up no other."""

import asyncio
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable

import sqlalchemy as sa

from gateway.approvals import notify
from gateway.core import Gateway
from gateway.store.bell import POLL_SECONDS
from gateway.store.statements import Row, Statement
from gateway.store.transaction import Transaction

log = logging.getLogger(__name__)

LEASE_SECONDS = 10
PER_LANE = 8
# In a rush, receipts give way to the answers and mails that someone is waiting for.
_WIDTHS, _GIVE_WAY_SECONDS = {notify.RECEIPTS: 2}, 0.25
_BATCH = 64
_BACKED_UP_SECONDS = 0.05  # Looking past a backlog reads all of it, so that is not done at every ring.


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
        self._taken: set[str] = set()  # Waiting or running in this process.
        self._waiting: defaultdict[str, deque[str]] = defaultdict(deque)
        self._workers: Counter[str] = Counter()
        row = table.c
        self._due = (
            sa.select(row.id, row.lane).where(row.due_at <= sa.bindparam("now")).order_by(row.due_at).limit(_BATCH)
        )
        self._any_due = Statement(self._due)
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
        while not self._gateway.stopping.is_set():
            backed_up = [lane for lane, waiting in self._waiting.items() if waiting]
            try:
                rows = await self._due_rows(backed_up)
            except sa.exc.SQLAlchemyError:
                log.exception("the %s cannot read the database", self._topic)
                await asyncio.sleep(POLL_SECONDS)
                return
            new = [row for row in rows if row.id not in self._taken]
            for row_id, lane in new:
                self._taken.add(row_id)
                self._waiting[lane].append(row_id)
                if self._workers[lane] < _WIDTHS.get(lane, PER_LANE):
                    self._workers[lane] += 1
                    tasks.create_task(self._work_off(lane))
            await asyncio.sleep(_BACKED_UP_SECONDS if backed_up else 0)
            if len(rows) < _BATCH or not new:
                return

    async def _due_rows(self, but_lanes: list[str]) -> list[Row]:
        store = self._gateway.store
        if not but_lanes:
            return await store.glance(lambda tx: tx.query(self._any_due, now=tx.now))
        others = self._due.where(self._table.c.lane.not_in(but_lanes))
        return await store.read(lambda tx: list(tx.execute(others, now=tx.now)))

    async def _work_off(self, lane: str) -> None:
        waiting = self._waiting[lane]
        while waiting and not self._gateway.stopping.is_set():
            row_id = waiting.popleft()
            if lane == notify.RECEIPTS and self._gateway.store.in_a_rush:
                await asyncio.sleep(_GIVE_WAY_SECONDS)
            try:
                await self._work(row_id)
            except Exception:
                log.exception("the %s failed on %s", self._topic, row_id)
                await self._step_back(row_id)
            self._taken.remove(row_id)
        self._workers[lane] -= 1
        self._gateway.store.bell.ring([self._topic])  # What fell due again while it was taken was passed over.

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
