import asyncio
import email
import time

import pytest
import sqlalchemy as sa

from gateway.mailroom import following, mail_queue
from gateway.mailroom.following import Follower
from gateway.store.queues import Queue
from gateway.store.tables import followed_mail
from inbound.sources import maildir
from inbound.sources.interface import MailboxUnavailable
from tests.support.live import until
from tests.support.mailboxes import kinds, letter

EARLIER = int(time.time()) - 1000


class Consumer:
    def __init__(self, desk, gateway):
        self.desk, self.gateway, self.reader = desk, gateway, gateway.readers.of("support")
        self.got, self.failing, self.skipped, self.gate = [], set(), [], None

    async def handle(self, entry, raw):
        subject = email.message_from_bytes(raw)["Subject"]
        if subject == "slow":
            await self.gate.wait()
        if subject in self.failing:
            raise RuntimeError(f"cannot handle {raw}")
        self.got.append(subject)

    async def skip(self, entry, cause):
        self.skipped.append(cause)

    def follower(self, from_start=True, name="test"):
        look_back = float("inf") if from_start else 0
        return Follower(self.gateway, name, self.reader, "inbox", self.handle, look_back, self.skip)

    def follow(self, from_start=True, name="test"):
        self.desk.call(self.follower(from_start, name).run_once)
        return self.got


@pytest.fixture
def consumer(desk, box, connect):
    return Consumer(desk, connect(read=box.read))


@kinds("maildir", "imap", "graph")
def test_each_consumer_gets_each_mail_once_in_order_from_where_it_started(box, consumer):
    box.add(letter("old"), at=EARLIER)
    assert consumer.follow(from_start=False) == []
    for number in range(3):
        box.add(letter(number), at=EARLIER + 2000 + number)
    consumer.follow(from_start=False)
    assert consumer.follow(from_start=False) == ["0", "1", "2"]
    assert consumer.follow(name="another")[3:] == ["old", "0", "1", "2"]


@kinds("imap", "graph")
def test_when_the_server_forgets_our_place_nothing_is_lost_or_handled_twice(box, consumer):
    box.add(letter("before our time"), at=EARLIER)
    consumer.follow(from_start=False)
    box.add(letter("handled"))
    consumer.follow(from_start=False)
    box.add(letter("unseen"))
    box.renumber()
    assert consumer.follow(from_start=False) == ["handled", "unseen"]


@kinds("imap")
def test_two_copies_that_really_arrived_are_two_mails(box, consumer):
    box.add(letter("twin"))
    box.add(letter("twin"))
    assert consumer.follow() == ["twin", "twin"]


@kinds("maildir")
def test_a_mail_that_fails_is_tried_again_alone_and_its_text_is_not_logged(desk, box, consumer, caplog):
    consumer.failing = {"poison"}
    box.add(letter("poison", "private words"), at=EARLIER)
    box.add(letter("fine"))
    assert consumer.follow() == ["fine"]
    assert desk.read(mail_queue.waiting, "test") == 1
    consumer.failing = set()
    assert consumer.follow() == ["fine"]
    desk.now += 2
    assert consumer.follow() == ["fine", "poison"]
    assert desk.read(mail_queue.waiting, "test") == 0
    assert "RuntimeError" in caplog.text
    assert "private words" not in caplog.text


@kinds("maildir")
def test_what_is_too_large_or_never_works_is_skipped_aloud(desk, box, consumer, monkeypatch):
    monkeypatch.setattr(maildir, "MAX_MESSAGE_BYTES", 2**19)
    monkeypatch.setattr(following, "MOST_TRIES", 2)
    consumer.failing = {"poison"}
    for subject, size in (("large", 2**19), ("poison", 1), ("fine", 1)):
        box.add(letter(subject, "x" * size))
    for _ in range(4):
        consumer.follow()
        desk.now += 10
    assert consumer.got == ["fine"]
    assert consumer.skipped == ["the mail is larger than 0.5 MB", "it could not be handled in three days"]
    assert [event["event"] for event in desk.events()].count("mail.skipped") == 2


@kinds("maildir")
def test_a_slow_mail_holds_up_no_other_is_leased_and_outlives_a_crash(desk, box, consumer, monkeypatch):
    monkeypatch.setattr(mail_queue, "HEAD_START_SECONDS", 0.01)
    consumer.gate = asyncio.Event()
    box.add(letter("slow"))
    running = desk.portal.start_task_soon(consumer.follower().run)
    box.add(letter("quick"))
    until(lambda: consumer.got and desk.read(mail_queue.waiting, "test") == 1, "the quick mail")
    assert consumer.follow() == ["quick"]  # As another process would.
    running.cancel()
    desk.call(asyncio.sleep, 0.05)
    desk.call(consumer.gate.set)
    desk.now += 60
    assert consumer.follow() == ["quick", "slow"]


def fail():
    raise sa.exc.OperationalError("", None, OSError("the database is locked"))


@kinds("maildir")
@pytest.mark.parametrize(
    "trouble", [fail, lambda: time.sleep(2 * mail_queue.HEAD_START_SECONDS)], ids=["fails", "stalls"]
)
def test_a_lease_that_meets_trouble_lets_no_later_mail_overtake(desk, box, consumer, monkeypatch, trouble):
    take, troubles = Queue.take, [trouble]

    def troubled(*args):
        if troubles:
            troubles.pop()()
        return take(*args)

    async def first_is_slowest(entry, raw):
        await asyncio.sleep(0.05 if b"Subject: 0" in raw else 0)
        await Consumer.handle(consumer, entry, raw)

    monkeypatch.setattr(Queue, "take", troubled)
    consumer.handle = first_is_slowest
    for number in range(4):
        box.add(letter(number), at=EARLIER + number)
    assert consumer.follow() == ["0", "1", "2", "3"]


@kinds("imap")
def test_a_running_follower_outlasts_its_server(desk, box, consumer):
    running = desk.portal.start_task_soon(consumer.follower().run)
    box.add(letter("before"))
    until(lambda: consumer.got, "the first mail")
    box.dovecot.stop()
    with pytest.raises(MailboxUnavailable):
        consumer.follow(name="another")
    box.dovecot.start()
    box.add(letter("after"))
    until(lambda: "after" in consumer.got, "the second mail")
    running.cancel()


@kinds("mailera")
def test_mail_without_a_date_is_not_taken_for_old_mail(box, consumer):
    for subject in ("old", "new"):
        box.add(letter(subject))
        del box.tools.mails[-1]["received_at"]
        consumer.follow(from_start=False)
    assert consumer.got == ["=?utf-8?q?new?="]


@kinds("imap", "graph")
def test_old_mail_is_forgotten_and_still_not_handled_twice(desk, box, consumer):
    box.add(letter("old"), at=EARLIER - mail_queue.REMEMBERED_SECONDS)
    box.add(letter("recent"), at=EARLIER)
    consumer.follow()
    assert desk.write(mail_queue.forget_some)
    assert not desk.write(mail_queue.forget_some)
    assert [row.received_at for row in desk.rows(followed_mail)] == [EARLIER]
    box.add(letter("unseen"))
    box.renumber()
    assert consumer.follow() == ["old", "recent", "unseen"]
