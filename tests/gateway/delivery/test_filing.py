import asyncio

import pytest

from gateway.delivery import copies
from gateway.providers import filing
from gateway.store.tables import unfiled_mail
from outbound.targets.folders import ImapFolder
from tests.support.dovecot import PASSWORD
from tests.support.live import until
from tests.support.mailboxes import kinds

pytestmark = kinds("imap")


@pytest.fixture
def send(desk, box, smtp, connect):
    desk.config["actions"]["send-reply"]["auto"] = {"recipient_domains": ["customer.example"], "sample": 0}
    connect("auto-within-limits", read=box.read, send=smtp.table())

    def send():
        assert desk.state(desk.propose()) == "succeeded"

    return send


def later(desk, seconds):
    desk.now += seconds
    desk.call(copies.file_copies, desk.gateway)


def has_failed(desk):
    return until(lambda: desk.rows(unfiled_mail)[0].due_at < desk.now + 60, "the first try to fail")


def test_a_failure_changes_no_result_and_only_the_filing_is_repeated(desk, box, smtp, send, monkeypatch):
    monkeypatch.delenv("IMAP_PASSWORD")
    send()
    has_failed(desk)
    later(desk, 60)
    assert box.raws("sent") == []
    monkeypatch.setenv("IMAP_PASSWORD", PASSWORD)
    later(desk, 3600)
    (copy,), (sent,) = box.raws("sent"), smtp.mails
    assert copy.endswith(sent.raw)
    assert not desk.rows(unfiled_mail)


@pytest.mark.parametrize("had_arrived", [False, True])
def test_a_crash_loses_no_copy_and_makes_no_second(desk, box, send, monkeypatch, had_arrived):
    add = ImapFolder.add

    async def never_heard_of(folder, raw):
        if had_arrived:
            await add(folder, raw)
        await asyncio.Event().wait()

    monkeypatch.setattr(filing, "_AT_CLOSE_SECONDS", 0)
    with monkeypatch.context() as hanging:
        hanging.setattr(ImapFolder, "add", never_heard_of)
        send()
        until(lambda: len(box.raws("sent")) == had_arrived, "the first try")
    desk.call(desk.gateway.aclose)
    later(desk, filing.FIRST_TRY_SECONDS + 1)
    assert len(box.raws("sent")) == 1
    assert not desk.rows(unfiled_mail)


def test_giving_up_is_audited(desk, box, send, monkeypatch):
    monkeypatch.delenv("IMAP_PASSWORD")
    send()
    has_failed(desk)
    later(desk, filing.TRIED_FOR_SECONDS + 60)
    assert desk.events()[-1]["event"] == "mail.not-filed"
    assert not desk.rows(unfiled_mail)
