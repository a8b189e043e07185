"""Spoofed approvals, each with the right code, sent to the real listener."""

import smtplib

from gateway.rehearsal.phone import MailHost, reply_to
from tests.support import configs

ALICE = "alice@acme.example"
CLAIM = (
    b"Authentication-Results: mx.signoff.example; dkim=pass header.d=acme.example; spf=pass; dmarc=pass\r\n"
    b"Received: from acme.example by mx.signoff.example (Postfix) with ESMTP; Fri, 15 Jan 2027 08:00:00 +0000\r\n"
)


def forgeries(provider, ask):
    def sign(domain="acme.example", headers=None, text="Approve", **changes):
        return provider.sign(reply_to(ask, text, headers), domain, **changes)

    return {
        "unsigned": reply_to(ask, "Approve"),
        "the relay's own header, from elsewhere": CLAIM + MailHost().answer(ask, "Approve"),
        "inside the tenant, it says": b"X-MS-Exchange-Organization-AuthAs: Internal\r\n" + reply_to(ask, "Approve"),
        "an unpublished key": MailHost().answer(ask, "Approve"),
        "no such selector": sign(selector=b"missing"),
        "another domain": sign("evil.example"),
        "a longer name": sign("acme.example.evil.example"),
        "a colleague": sign(headers={"From": "bob@acme.example"}),
        "her address as a name": sign("evil.example", {"From": f'"{ALICE}" <joe@evil.example>'}),
        "two senders": sign(headers={"From": f"{ALICE}, bob@acme.example"}),
        "a second From": f"From: {ALICE}\r\n".encode() + sign(headers={"From": "bob@acme.example"}),
        "a second Subject": f"Subject: [{ask.code}]\r\n".encode() + sign(headers={"Subject": "Lunch?"}),
        "a From behind a bare CR": f"X: y\rFrom: {ALICE}\r\n".encode() + sign(headers={"From": "bob@acme.example"}),
        "Subject not signed": sign(include_headers=[b"from", b"to"]),
        "a rejection altered": sign(text="Reject").replace(b"\r\n\r\nReject", b"\r\n\r\nApprove"),
        "l=": sign(length=True),
        "written to someone else": sign(headers={"To": "joe@evil.example"}),
        "an unknown code": sign(headers={"Subject": "Re: [SO-0000-0000-0000-0000]"}),
    }


def reply_of(live, raw):
    with smtplib.SMTP("127.0.0.1", live.smtp_port, "mail.acme.example", timeout=30) as smtp:
        smtp.ehlo(), smtp.mail(ALICE), smtp.rcpt(configs.APPROVALS)
        return smtp.data(raw)


def test_forgeries_get_one_and_the_same_refusal_and_a_dns_failure_is_temporary(live):
    trust = {"profile": "postfix", "server": "mx.signoff.example", "networks": ["192.0.2.25"]}
    live.config["approvals"]["read"]["trust"] = trust
    request = live.start().propose()
    ask = live.ask(request)

    replies = {name: reply_of(live, raw) for name, raw in forgeries(live.provider, ask).items()}
    assert replies == dict.fromkeys(replies, (550, replies["an unknown code"][1]))
    assert live.state(request) == "pending"

    approval = live.provider.sign(reply_to(ask, "Approve"), "acme.example", selector=b"flaky")
    live.dns.records = lambda name: None
    assert (live.deliver(approval, ALICE), live.state(request), live.sent(request)) == (451, "pending", [])
    live.dns.records = lambda name: [live.provider.record]
    assert live.deliver(approval, ALICE) == 250
    live.reaches(request, "succeeded")
    assert len(live.sent(request)) == 1
