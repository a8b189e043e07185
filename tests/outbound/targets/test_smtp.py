"""Over real sockets."""

import contextlib

import pytest

from gateway.providers import logins
from outbound.targets.interface import Done, Doubtful, NotDone
from tests.support.certificates import write_certificate
from tests.support.mailboxes import ADDRESS, order
from tests.support.smtp_server import HANG_UP, STALL, SmtpServer

JANE, JOE = "jane@customer.example", "joe@customer.example"


@pytest.fixture
def sender(desk, connect):
    def sender(table):
        target = connect(send=table).targets.target("send-reply", "support")
        return lambda **payload: desk.call(target.run, order(**payload))

    return sender


@pytest.mark.parametrize("step", ["MAIL", JANE, "DATA", "END"])
def test_each_step_s_failures(smtp, sender, step, monkeypatch):
    send = sender(smtp.table())
    for answer in ("421 closing", "451 later", "530 log in first", "550 never", HANG_UP, STALL):
        if answer == STALL:
            monkeypatch.setattr("gateway.providers.smtp.SMTP_SECONDS", 1)
        smtp.script[step], before = answer, len(smtp.mails)
        result = send()
        if step == "END" and answer in (HANG_UP, STALL):
            assert (type(result), len(smtp.mails)) == (Doubtful, before + 1), answer
        else:
            assert (type(result), result.temporary, len(smtp.mails)) == (NotDone, answer != "550 never", 0), answer


def test_a_refused_recipient_is_named_and_the_others_get_the_mail(smtp, sender):
    smtp.script[JOE] = "550 no such \x1b[2J user"
    result = sender(smtp.table())(to=[JANE, JOE], cc=[JANE])
    assert result.result["refused"] == {JOE: "550 no such  [2J user"}
    assert JOE in result.caveat
    assert [mail.recipients for mail in smtp.mails] == [[JANE]]


def test_one_deferred_recipient_defers_the_whole_mail(smtp, sender):
    smtp.script[JOE] = "450 greylisted"
    result = sender(smtp.table())(to=[JANE, JOE])
    assert isinstance(result, NotDone)
    assert result.temporary
    assert smtp.mails == []


def test_a_connection_is_used_again_and_one_that_was_dropped_costs_no_try(smtp, sender):
    send = sender(smtp.table())
    results = [send(), send()]
    assert len(smtp.connections) == 1
    smtp.drop_connections()
    results.append(send())
    smtp.script["MAIL"] = "421 too many mails on one connection"
    results.append(send())
    assert [type(result) for result in results] == [Done] * 4
    assert len(smtp.mails) == 4


def test_no_line_of_a_notice_can_end_it_early(desk, smtp, connect):
    desk.config["approvals"]["send"] = smtp.table()
    desk.call(connect().targets.send_notice, JANE, b"Subject: x\n\none\r.\rtwo\n.\n.three")
    assert [mail.raw for mail in smtp.mails] == [b"Subject: x\r\n\r\none\r\n.\r\ntwo\r\n.\r\n.three\r\n"]


@pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")
@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_the_password_goes_only_to_the_server_that_the_certificate_names(sender, tmp_path, scheme, host):
    certificate = write_certificate(tmp_path)
    with contextlib.closing(SmtpServer(certificate, scheme == "smtps", needs_login=True)) as server:
        table = {"smtp": f"{scheme}://{host}:{server.port}", "ca": str(certificate[0]), "password": "env:IMAP_PASSWORD"}
        result = sender(table)()
    assert (type(result), server.logins) == ((Done, [ADDRESS]) if host == "localhost" else (NotDone, []))


def test_beyond_loopback_nothing_is_sent_without_starttls(smtp, sender, monkeypatch):
    monkeypatch.setattr(logins, "is_loopback", lambda host: False)
    result = sender(smtp.table(password="env:IMAP_PASSWORD"))()
    assert "STARTTLS" in result.cause
    assert smtp.logins == smtp.mails == []


@pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")
def test_xoauth2_and_a_token_that_is_revoked_early(sender, sign_in):
    with contextlib.closing(SmtpServer(needs_login=True, sign_in=sign_in)) as server:
        send = sender(server.table(user="robot@acme.example", oauth=sign_in.table()))
        assert isinstance(send(), Done)
        assert server.logins == ["robot@acme.example"]
        sign_in.access_tokens.clear()
        server.drop_connections()
        assert send().temporary
        assert isinstance(send(), Done)
