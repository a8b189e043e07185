"""The approval mail through Postfix into Dovecot, and the reply back, signed by OpenDKIM."""

import contextlib

import pytest

from gateway.rehearsal.phone import Mail, reply_to
from gateway.store import tables
from tests.support.configs import APPROVALS
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.live import until
from tests.support.postfix import HOSTNAME, KEY_NAME, Postfix

ALICE = "alice@acme.example"


class Office:
    def __init__(self, live, way, closing):
        self.live, self.way = live, way
        self.dovecot = closing.enter_context(contextlib.closing(Dovecot()))
        routes = {
            "acme.example": "virtual",
            "signoff.example": "virtual" if way == "imap" else f"smtp:[127.0.0.1]:{live.smtp_port}",
            "outside.example": f"smtp:[127.0.0.1]:{live.world.port}",
        }
        self.postfix = closing.enter_context(contextlib.closing(Postfix(routes, self.dovecot)))
        closing.callback(live.kill)
        live.dns.records = lambda name: [self.postfix.record] if name == KEY_NAME else []
        live.env["IMAP_PASSWORD"] = PASSWORD
        live.config["approvals"]["send"] = {"smtp": f"smtp://127.0.0.1:{self.postfix.ports['plain']}"}
        if way == "imap":
            live.config["approvals"]["read"] = self.dovecot.read(APPROVALS)

    def alices(self, kind):
        def found():
            mails = [Mail([ALICE], raw) for raw, _ in self.dovecot.mails(ALICE)]
            return [mail for mail in mails if mail.header("X-Signoff-Kind") == kind]

        return until(found, f"a mail of kind {kind} in Alice's mailbox")[-1]

    def reply(self, port, raw):
        self.postfix.send(port, raw, ALICE, APPROVALS)

    def through(self, port, raw):
        """The mail as that port passes it on."""
        before = len(self.live.world.mails)
        self.postfix.send(port, raw, ALICE, "copy@outside.example")
        return until(lambda: self.live.world.mails[before:], "the copy")[0].raw

    def rows(self, table, request, **where):
        with self.live.writing() as tx:
            return tx.rows(table, request_id=request["id"], **where)

    def facts(self, request):
        [record] = self.rows(tables.approval_records, request)
        return record.facts


@pytest.fixture(params=["smtp", "imap"])
def office(live, request):
    with contextlib.ExitStack() as closing:
        yield Office(live, request.param, closing)


def test_the_reply_that_opendkim_signed_approves_and_the_same_reply_unsigned_does_not(office, live):
    request = live.start().propose()
    reply = reply_to(office.alices("ask"), "Approve")

    office.reply("plain", reply)
    office.alices("alert")
    assert live.state(request) == "pending"
    if office.way == "smtp":
        until(lambda: "550 5.7.1" in office.postfix.log, "Postfix to log the refusal")

    office.reply("signing", reply)
    live.reaches(request, "succeeded")
    assert len(live.sent(request)) == 1
    assert office.facts(request).items() >= {"by": "dkim", "key_record": office.postfix.record.decode()}.items()


def test_the_postfix_profile_takes_opendkims_real_header_and_no_copy_of_it(office, live):
    relay = {"networks": ["127.0.0.1"]} if office.way == "smtp" else {}
    live.config["approvals"]["read"]["trust"] = {"profile": "postfix", "server": HOSTNAME} | relay
    request = live.start().propose()
    signed = office.through("signing", reply_to(office.alices("ask"), "Approve"))
    # A filter after OpenDKIM tags the subject, which breaks the signature for our own check.
    tagged = office.through("verifying", signed).replace(b"\r\nSubject:", b"\r\nSubject: [EXTERNAL]", 1)
    assert tagged.startswith(f"Authentication-Results: {HOSTNAME};\r\n\tdkim=pass".encode())

    # Sent in again, the real header and Postfix's Received field are the sender's own writing.
    office.reply("plain", tagged)
    office.reply("verifying", tagged)
    until(lambda: len(office.rows(tables.audit, request, event="mail.refused")) == 2, "both copies to be refused")
    assert live.state(request) == "pending"

    if office.way == "smtp":
        assert live.deliver(tagged, ALICE) == 250
    else:
        office.dovecot.add(APPROVALS, tagged)
    live.reaches(request, "succeeded")
    facts = office.facts(request)
    assert (facts["by"], facts["dkim"]) == ("server", "fail")
    assert facts["reported"].items() >= {"trusted": True, "server": HOSTNAME, "dkim": "pass"}.items()
