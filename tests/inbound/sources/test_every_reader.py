"""One suite for all readers: a Maildir on disk, real Dovecot, and stand-ins for Graph and Mailera."""

import email
import email.policy
import importlib
import time

import pytest

from inbound.sources.interface import MailboxUnavailable, TooLarge
from tests.support.mailboxes import kinds, letter

EVERY = kinds("maildir", "imap", "graph", "mailera")
WHOLE = kinds("maildir", "imap", "graph")
EARLIER = int(time.time()) - 1000


@pytest.fixture
def reader(box, connect):
    return connect(read=box.read | ({} if "maildir" in box.read else {"poll": "1s"})).readers.of("support")


def subjects(desk, reader, entries, folder="inbox"):
    raws = [desk.call(reader.fetch, entry.id, folder) for entry in entries]
    return [str(email.message_from_bytes(raw, policy=email.policy.default)["Subject"]) for raw in raws]


@EVERY
def test_the_newest_come_first_with_their_times(desk, box, reader):
    assert desk.call(reader.newest, 3) == []
    for number in range(5):
        box.add(letter(number), at=EARLIER + number)
    newest = desk.call(reader.newest, 3)
    assert subjects(desk, reader, newest) == ["4", "3", "2"]
    assert [entry.received_at for entry in newest] == [EARLIER + 4, EARLIER + 3, EARLIER + 2]
    assert desk.call(reader.received_at, newest[1].id) == EARLIER + 3


@EVERY
def test_changes_give_each_new_mail_once_and_oldest_first(desk, box, reader):
    entries, cursor = desk.call(reader.changes, None)
    assert entries == []
    for numbers in (range(5), range(5, 6), range(0)):
        for number in numbers:
            box.add(letter(number), at=EARLIER + number)
        entries, cursor = desk.call(reader.changes, cursor)
        assert subjects(desk, reader, entries) == list(map(str, numbers))


@EVERY
def test_a_cursor_of_another_mailbox_gives_everything_again(desk, box, reader):
    box.add(letter("one"))
    for foreign in ("imap 0123456789ab 9 9 9", "graph https://graph.example/users/x/ https://graph.example/next"):
        entries, _ = desk.call(reader.changes, foreign)
        assert [entry.may_be_old for entry in entries] == [True]


@WHOLE
def test_a_mail_is_given_byte_for_byte(desk, box, reader):
    box.add(raw := letter("Đơn hàng", "é " * 2000 + "\r\n.\r\nFrom here"))
    (entry,) = desk.call(reader.newest, 1)
    assert desk.call(reader.fetch, entry.id) == raw


@EVERY
def test_an_id_that_was_never_given_finds_nothing(desk, box, reader):
    box.add(letter("one"))
    (entry,) = desk.call(reader.newest, 1)
    odd = ["", "1", "1:*", "*", "..", "delta", "../.Sent/new", "a/b?c", "\0", "é", "1\r\nA1 NOOP", "9" * 5000]
    odd += [entry.id + end for end in ("0", "\n", ":*", "/$value", "9" * 9)]
    assert [each for each in odd if desk.call(reader.fetch, each) is not None] == []


@WHOLE
def test_an_id_reaches_only_its_own_folder(desk, box, reader):
    box.add(letter("received"))
    box.add(letter("sent"), "sent")
    (received,), (sent,) = desk.call(reader.newest, 9), desk.call(reader.changes, None, "sent")[0]
    assert subjects(desk, reader, [sent], "sent") == ["sent"]
    assert desk.call(reader.fetch, sent.id, "inbox") is None
    assert desk.call(reader.fetch, received.id, "sent") is None


@EVERY
def test_a_mail_past_the_limit_is_refused_and_the_next_is_read(desk, box, reader, monkeypatch):
    module = type(reader).__module__
    monkeypatch.setattr(importlib.import_module(module), "MAX_MESSAGE_BYTES", 5000)
    box.add(letter("large", "x" * 6000), at=EARLIER)
    box.add(letter("small"))
    small, large = desk.call(reader.newest, 2)
    with pytest.raises(TooLarge):
        desk.call(reader.fetch, large.id)
    assert subjects(desk, reader, [small]) == ["small"]


@EVERY
@pytest.mark.parametrize("arrives", ["before", "during"])
def test_waiting_ends_for_new_mail(desk, box, reader, arrives):
    _, cursor = desk.call(reader.changes, None)
    if arrives == "before":
        box.add(letter("one"))
    waiting = desk.portal.start_task_soon(reader.wait, 600, cursor)
    if arrives == "during":
        box.add(letter("one"))
    waiting.result(30)
    assert len(desk.call(reader.changes, cursor)[0]) == 1


@EVERY
def test_a_mailbox_that_cannot_be_opened_says_so_and_recovers(desk, box, reader, monkeypatch):
    box.add(letter("one"))
    with monkeypatch.context() as broken:
        for name in ("IMAP_PASSWORD", "CLIENT_SECRET", "MAILERA_READ_KEY"):
            broken.setenv(name, "wrong-secret")
        away = box.path.rename(box.path.with_name("away")) if "maildir" in box.read else None
        with pytest.raises(MailboxUnavailable, match=r"not exist|refused the login|invalid_client|401") as caught:
            desk.call(reader.newest, 1)
    assert "wrong-secret" not in str(caught.value)
    if away:
        away.rename(box.path)
    assert len(desk.call(reader.newest, 1)) == 1
