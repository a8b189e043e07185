import pytest

from gateway.admin.doctor import probe_mailboxes
from tests.support.mailboxes import ImapBox


@pytest.fixture
def diagnoses(desk, connect, dovecot, smtp, graph, mailera_api, mailera_tools):
    desk.config["approvals"] |= {"send": smtp.table(password="env:IMAP_PASSWORD"), "read": ImapBox(dovecot).read}
    desk.config["mailboxes"]["payroll"] |= {"send": mailera_api.table(), "read": mailera_tools.table()}
    gateway = connect(send=graph.table(), read=graph.table())
    return lambda *roles: {found.check: found for found in desk.call(probe_mailboxes, gateway, *roles)}


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_every_connection_of_a_role_is_tried_and_nothing_is_sent(diagnoses, smtp, graph, mailera_api):
    assert [found.status for found in diagnoses().values()] == ["ok"] * 6
    assert smtp.mails == []
    assert {call.method for call in graph.calls + mailera_api.calls} == {"GET"}
    assert list(diagnoses(["web"])) == ["mailboxes.support.read", "mailboxes.payroll.read"]


def test_each_failure_says_how_to_mend_it(diagnoses, monkeypatch):
    for name in ("IMAP_PASSWORD", "CLIENT_SECRET", "MAILERA_READ_KEY"):
        monkeypatch.setenv(name, "wrong-secret")
    monkeypatch.delenv("MAILERA_SEND_KEY")
    found = diagnoses()
    assert "wrong-secret" not in str(found)
    assert {key: each.mend[:20] for key, each in found.items()} == {
        "approvals.send": "Check user and passw",
        "approvals.read": "Check user and passw",
        "mailboxes.support.send": "Check client_id, cli",
        "mailboxes.support.read": "Check client_id, cli",
        "mailboxes.payroll.send": "Set that variable, o",
        "mailboxes.payroll.read": "Check mailboxes.payr",
    }


def test_a_missing_token_file_points_to_the_sign_in(desk, connect, graph):
    gateway = connect(read=graph.table(refresh_token="file:none"))
    assert [found.mend for found in desk.call(probe_mailboxes, gateway, ["web"])] == [
        "Sign in: `signoff oauth login support`."
    ]
