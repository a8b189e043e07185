import asyncio

import pytest
import sqlalchemy as sa

from gateway.authority import pauses
from gateway.notices import notify
from gateway.store import tables


def test_a_change_its_events_and_its_mails_are_one_transaction(desk, monkeypatch):
    def failing(*_, **__):
        raise RuntimeError

    before = desk.start().events()
    monkeypatch.setattr(notify, "queue", failing)
    with pytest.raises(RuntimeError):
        desk.propose()
    assert (desk.rows(tables.requests), desk.rows(tables.tallies), desk.events()) == ([], [], before)


def test_a_job_that_fails_takes_no_other_in_its_commit_with_it(desk):
    def pause(tx, scope):
        pauses.pause(tx, scope, "operator:test")
        if scope == "b":
            tx.insert(tables.pauses, scope="b", reason="", since=0)

    async def together():
        return await asyncio.gather(*(desk.store.write(pause, scope) for scope in "abc"), return_exceptions=True)

    desk.start(mode=None)
    assert [type(result) for result in desk.call(together)] == [type(None), sa.exc.IntegrityError, type(None)]
    assert sorted(desk.read(pauses.paused)) == [event["data"]["scope"] for event in desk.events()] == ["a", "c"]


def test_nothing_is_acknowledged_unless_its_commit_succeeds(desk):
    def no_commit(_):
        raise OSError("the disk is full")

    sa.event.listen(desk.start().store.engine, "commit", no_commit)
    with pytest.raises(OSError, match="full"):
        desk.propose()


def test_direct_statements_read_what_sqlalchemy_reads(desk):
    desk.answer(desk.ask(desk.start().propose()))
    desk.work()
    for table in (tables.requests, tables.versions, tables.approval_records, tables.executions):
        slow = desk.read(lambda tx, table=table: tx.execute(table.select()).all())
        assert slow
        assert [repr(row._asdict()) for row in slow] == [repr(row._asdict()) for row in desk.rows(table)]
