"""The leased queue, on rows of its own making."""

import asyncio
import dataclasses

import pytest
import sqlalchemy as sa

from gateway.store import queues, tables, workers
from gateway.store.queues import Queue
from gateway.store.workers import Worker, keeping_lease
from tests.support.live import until

rows = tables.followed_mail
QUEUE = Queue("test", key=rows.c.message_id, lane=rows.c.consumer, width=2, then_by=(rows.c.position,))


class Work:
    """Takes each row, waits if the row is held up, and marks it done."""

    def __init__(self, desk):
        self.desk, self.stopping, self.released = desk.start(mode=None), asyncio.Event(), asyncio.Event()
        self.started, self.done, self.held_up, self.failing = [], [], set(), set()

    def add(self, lane, keys):
        def insert(tx):
            for position, key in enumerate(keys):
                usual = {"received_at": 0, "again": False, "tries": 0, "due_at": tx.now}
                tx.insert(rows, consumer=lane, message_id=key, position=position, **usual)
            tx.wake(QUEUE.name)

        self.desk.write(insert)

    async def __call__(self, key):
        store = self.desk.store
        if key in self.failing:
            self.started.append(key)
            raise RuntimeError
        if self.is_taken_by_worker or await store.write(QUEUE.take, key):
            self.started.append(key)
            with keeping_lease(store, QUEUE, key):
                if key in self.held_up:
                    await self.released.wait()
            await store.write(lambda tx: tx.update(rows, {"message_id": key}, due_at=None))
            self.done.append(key)

    def worker(self, **changes):
        self.is_taken_by_worker = "head_start" in changes
        return Worker(self.desk.store, dataclasses.replace(QUEUE, **changes), self, self.stopping)

    def run(self, **changes):
        return self.desk.portal.start_task_soon(self.worker(**changes).run)

    def due_in(self, key):
        return self.desk.rows(rows, message_id=key)[0].due_at - self.desk.now


@pytest.fixture
def work(desk):
    work = Work(desk)
    yield work
    desk.call(work.stopping.set)
    desk.call(work.released.set)


def test_two_workers_do_each_row_of_a_backlog_once(work):
    keys = [f"row {number}" for number in range(3 * queues.BATCH)]
    work.add("one", keys)
    work.run()
    work.run()
    until(lambda: len(work.done) >= len(keys), "the backlog")
    assert sorted(work.started) == sorted(keys)


def test_a_stuck_lane_fills_its_width_and_holds_up_no_other(work):
    work.held_up = {f"stuck {number}" for number in range(2 * queues.BATCH)}
    work.add("slow", sorted(work.held_up))
    work.desk.now += 1
    work.add("quick", ["free"])
    work.run()
    until(lambda: work.done, "the other lane")
    assert work.done == ["free"]
    assert len(work.held_up.intersection(work.started)) == QUEUE.width


def test_with_a_head_start_a_row_waits_for_the_one_before_even_from_an_earlier_look(work):
    work.held_up = {"first"}
    work.add("one", ["first"])
    work.run(head_start=3600)
    until(lambda: work.started, "the first row")
    work.add("one", ["second", "third"])
    work.add("another", ["marker"])
    until(lambda: work.done, "the other lane")
    assert work.started == ["first", "marker"]
    work.desk.call(work.released.set)
    until(lambda: len(work.done) == 4, "the rest")
    assert work.done == ["marker", "first", "second", "third"]


def test_a_row_that_fails_steps_back_and_the_others_go_on(work):
    work.failing = {"poison"}
    work.add("one", ["poison", "fine"])
    work.desk.call(work.worker(width=1).run_once)
    assert work.started == ["poison", "fine"]
    assert work.due_in("poison") > 0


def test_one_pass_ends_although_the_database_takes_no_write(work, monkeypatch):
    async def full(*_, **__):
        raise sa.exc.OperationalError("", None, OSError("the disk is full"))

    work.add("one", ["row"])
    monkeypatch.setattr(workers, "POLL_SECONDS", 0)
    monkeypatch.setattr(work.desk.store, "write", full)
    work.desk.call(work.worker().run_once)
    assert work.started == []


def test_a_lease_is_kept_while_the_work_lasts(work, monkeypatch):
    monkeypatch.setattr(workers, "LEASE_SECONDS", 0.2)
    work.held_up = {"long"}
    work.add("one", ["long"])
    work.run()
    until(lambda: work.started, "the row")
    work.desk.now += 3600
    until(lambda: work.due_in("long") > 0, "a renewal")
    assert not work.desk.write(QUEUE.take, "long")


def test_a_lease_that_nobody_keeps_runs_out_and_a_row_that_is_done_stays_done(work):
    work.add("one", ["row"])
    assert [work.desk.write(QUEUE.take, "row") for _ in range(2)] == [True, False]
    work.desk.now += queues.LEASE_SECONDS
    work.desk.call(work.worker().run_once)
    assert work.done == ["row"]
    assert not work.desk.write(QUEUE.put_off, "row", 5)


def test_at_a_stop_what_is_in_flight_finishes_and_nothing_more_starts(work):
    work.held_up = {"first"}
    work.add("one", ["first", "second"])
    running = work.run(width=1)
    until(lambda: work.started, "the first row")
    work.desk.call(work.stopping.set)
    work.desk.call(work.released.set)
    running.result(30)
    assert work.started == work.done == ["first"]
