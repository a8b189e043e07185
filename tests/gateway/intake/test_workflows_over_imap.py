import contextlib

from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.inboxes import Mcp, mail
from tests.support.mailboxes import ImapBox
from tests.support.models import ScriptedModel
from tests.support.workflows import Office


def test_mail_that_comes_back_under_new_ids_starts_nothing(desk, monkeypatch):
    monkeypatch.setenv("IMAP_PASSWORD", PASSWORD)
    with contextlib.closing(Dovecot()) as dovecot, contextlib.closing(ScriptedModel()) as model:
        office = Office(desk, model.settings)
        office.inbox = ImapBox(dovecot)
        desk.config["mailboxes"]["support"]["read"] = office.inbox.read
        office.inbox.add(mail(Subject="From before the first start"), at=desk.now - 3600)
        first, mcp = office.start().receive(mail()), Mcp(desk.client("helpdesk"))
        old = mcp.newest()
        desk.answer(desk.ask(first), "Reject")
        office.inbox.renumber()
        office.wait(1)
        assert mcp.newest() != old
        assert mcp("get_message", **mcp.newest())["subject"] == "My parcel"
        assert (len(office.requests()), len(model.calls)) == (1, 1)
        assert office.receive(mail(Subject="A new one")).state == "pending"
