"""`signoff oauth login` against a stand-in, and `signoff dkim` through to a verified mail."""

import re
import stat

import dkim
import httpx
import pytest
import tomli_w
from typer.testing import CliRunner

from gateway.admin.doctor import probe_mailboxes
from gateway.cli import common, oauth
from tests.support.mailboxes import order


@pytest.fixture
def signoff(desk, tmp_path):
    def signoff(*words):
        (tmp_path / "signoff.toml").write_text(tomli_w.dumps(desk.config))
        return CliRunner().invoke(oauth.app, [*words, "--config", str(tmp_path / "signoff.toml")])

    return signoff


@pytest.fixture
def browser(monkeypatch):
    """Opens the printed URL, after a stray visit that must not end the sign-in."""
    say = common.say

    def open_printed(text="", err=False):
        say(text, err)
        if found := re.search(r"http://\S+/authorize\S+", text):
            with httpx.Client(trust_env=False, follow_redirects=True) as client:
                back = httpx.URL(found[0]).params["redirect_uri"]
                assert client.get(back, params={"code": "stray", "state": "other"}).status_code == 404
                assert "close this tab" in client.get(found[0]).text

    monkeypatch.setattr(common, "say", open_printed)


@pytest.mark.parametrize("flow", [[], ["--device"]])
def test_one_sign_in_opens_the_mailbox_for_reading_and_sending(desk, connect, graph, signoff, browser, tmp_path, flow):
    table = graph.table(refresh_token="file:secrets/token", client_secret=None)
    gateway = connect(read=table, send=table)
    done = signoff("oauth", "login", "support", *flow)
    file = tmp_path / "secrets" / "token"
    assert done.exit_code == 0
    assert file.read_text() not in done.output
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(file.parent.iterdir()) == [file]
    asked = graph.sign_in.calls[0]
    assert re.findall(r"Mail\.\w+", (asked.query or asked.form)["scope"]) == [
        "Mail.Read",
        "Mail.Send",
        "Mail.ReadWrite",
    ]
    found = [each for each in desk.call(probe_mailboxes, gateway) if "support" in each.check]
    assert [each.status for each in found] == ["ok", "ok"], found


def test_google_is_asked_for_offline_access_and_has_no_device_flow(desk, connect, sign_in, signoff, browser):
    google = sign_in.table(provider="google", directory=None, device_url=None, refresh_token="file:token")
    desk.config["approvals"]["send"]["oauth"] = google
    assert signoff("oauth", "login", "approvals").exit_code == 0
    asked = sign_in.calls[0].query
    assert [asked[name] for name in ("scope", "access_type")] == ["https://mail.google.com/", "offline"]
    assert "without --device" in str(signoff("oauth", "login", "approvals", "--device").exception)


def test_a_refusal_leaves_the_old_token(desk, sign_in, signoff, tmp_path):
    desk.config["approvals"]["send"]["oauth"] = sign_in.table(refresh_token="file:token", client_secret=None)
    (tmp_path / "token").write_text("old")
    sign_in.fail("/token", (400, {"error": "access_denied"}))
    done = signoff("oauth", "login", "approvals", "--device")
    assert (done.exit_code, (tmp_path / "token").read_text()) == (1, "old")
    assert "access_denied" in done.output
    assert signoff("oauth", "login", "support").exit_code == signoff("oauth", "login", "suport").exit_code == 2


def test_the_printed_record_verifies_what_is_sent(desk, connect, smtp, signoff, monkeypatch):
    gateway = connect(send=smtp.table(dkim={"selector": "s1", "key": "file:dkim.pem"}))
    printed = signoff("dkim", "support").stdout
    assert printed == signoff("dkim", "support").stdout
    assert printed.startswith("s1._domainkey.acme.example. IN TXT ")
    record, published = "".join(re.findall('"([^"]{1,255})"', printed)).encode(), []
    desk.call(gateway.targets.target("send-reply", "support").run, order(body="one\n.two\n"))
    assert dkim.verify(smtp.mails[0].raw, dnsfunc=lambda name, timeout=0: record)

    async def text_records(name):
        return published

    monkeypatch.setattr(desk.provider, "text_records", text_records)
    for mend in ("Publish the record that `signoff dkim support` prints.", None):
        assert [each.mend for each in desk.call(probe_mailboxes, gateway) if each.check.endswith("dkim")] == [mend]
        published.append(record)
