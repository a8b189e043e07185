"""A long payload is read in full, and never while the store's other writers wait."""

import threading

import pytest

from gateway.authority import attachments, leaks
from gateway.policy import sensitive
from gateway.store import tables
from tests.gateway.authority.test_history import AUTO, LETTER, rules_of
from tests.support.browser import Browser
from tests.support.configs import mail_payload

PADDING = "Lorem ipsum dolor sit amet. " * 2000
ATTACHED = {"attachments": [{"filename": "a.txt", "content": "YWJj"}]}


@pytest.fixture
def auto(desk):
    desk.config["actions"]["send-reply"]["auto"] = AUTO
    desk.start("auto-within-limits").write(leaks.note_reading, "agent:helpdesk", "ken@customer.example", LETTER)
    return desk


@pytest.mark.parametrize(("tail", "rule"), [(LETTER, "borrowed-content"), ("4111 1111 1111 1111", "sensitive-content")])
def test_padding_hides_nothing(auto, tail, rule):
    assert rules_of(auto.propose(mail_payload(body=PADDING + tail))) == [rule]
    assert rule in rules_of(auto.revise(auto.propose(), body=PADDING + tail + "."))


def test_the_writer_reads_neither_text_nor_attachments(auto, monkeypatch):
    threads = set()

    def watch(module, name, is_work):
        real = getattr(module, name)

        def watched(*args):
            threads.update([threading.current_thread().name] * is_work(*args))
            return real(*args)

        monkeypatch.setattr(module, name, watched)

    watch(sensitive, "find", lambda text: True)
    watch(leaks, "leaks_between_customers", lambda *_: True)
    watch(attachments, "of", lambda tx, request_id, hashes: bool(hashes))
    request = auto.revise(auto.propose(mail_payload(body=PADDING, **ATTACHED)), subject="Another")
    assert [list(order.files.values()) for order in auto.ran(request)] == [[b"abc"]]
    assert threads
    assert not any(name.startswith("store-writer") for name in threads)


@pytest.mark.parametrize(("swapped", "state"), [(True, "failed"), (False, "denied")])
def test_an_attachment_changed_by_hand_is_not_sent(desk, swapped, state):
    request = desk.start().propose(mail_payload(**ATTACHED))
    Browser(desk).decide(desk.ask(request))
    if swapped:
        desk.write(lambda tx: tx.update(tables.attachments, {}, sealed=tx.keyring.seal(b"other")))
    else:
        desk.write(lambda tx: tx.delete(tables.attachments))
    assert (desk.state(request), desk.ran(request)) == (state, [])
