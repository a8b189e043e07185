"""`signoff serve` as an operator runs it: roles, signals, logs, and a proxy in front."""

import asyncio
import contextlib
import json
import re
import signal
import smtplib
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from gateway.http import keys
from gateway.rehearsal.servers import Sink
from tests.support import configs
from tests.support.live import SIGNOFF, free_port, until


class SlowSink(Sink):
    def __init__(self):
        self.go_on = threading.Event()
        super().__init__(free_port())

    async def handle_DATA(self, server, session, envelope):
        answer = await super().handle_DATA(server, session, envelope)
        await asyncio.to_thread(self.go_on.wait, 60)
        return answer


@pytest.fixture
def slow(live):
    with contextlib.closing(SlowSink()) as sink:
        live.config["mailboxes"]["support"]["send"] = {"smtp": f"smtp://127.0.0.1:{sink.port}"}
        yield sink
        sink.go_on.set()


def reload(live):
    """The log's line about it."""

    def outcomes():
        return re.findall(r'.*"(?:reloaded|the config was refused).*\n', live.log)

    before = len(outcomes())
    live.write_config()
    live.process.send_signal(signal.SIGHUP)
    return until(lambda: outcomes()[before:], "the reload")[0]


@contextlib.contextmanager
def role(live, name, env):
    url = f"127.0.0.1:{free_port()}"
    process = subprocess.Popen([SIGNOFF, "serve", "--role", name, "--http", url], env=env)

    def healthy():
        assert process.poll() is None
        with contextlib.suppress(httpx.TransportError):
            return live.http.get(f"http://{url}/healthz").is_success

    try:
        until(healthy, name, 90)
        assert live.http.get(f"http://{url}/v1/actions").status_code == 404
        yield
    finally:
        process.kill()
        process.wait()


def test_three_roles_do_the_job_and_only_the_sender_has_send_credentials(live):
    live.config["mailboxes"]["payroll"]["send"] |= {"password": "env:PAYROLL_PASSWORD"}
    senders = live.env | {"PAYROLL_PASSWORD": "hunter2"}
    del live.env["WEBHOOK_SECRET"]
    refused = live.run("serve", "--role", "sender")
    assert refused.returncode == 2
    assert "mailboxes.payroll.send.password: the secret env:PAYROLL_PASSWORD is not set" in refused.stderr
    assert "actions.refund.secret" in refused.stderr

    request = live.start("approval-only", "--role", "web").propose()
    with pytest.raises(ConnectionRefusedError):
        live.deliver(b"")
    with role(live, "inbound", live.env):
        assert not live.notices.mails
        with role(live, "sender", senders):
            assert live.answer(live.ask(request)) == 250
            live.reaches(request, "succeeded")
    assert len(live.sent(request)) == 1


@pytest.mark.parametrize("key", ["server.http", "server.metrics", "approvals.read.listen"])
def test_a_busy_port_is_named(live, key):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        table = live.config["server"] if key.startswith("server") else live.config["approvals"]["read"]
        table[key.rpartition(".")[2]] = address
        done = live.run("serve")
    assert done.returncode == 1
    assert re.search(rf"signoff: {key}.*cannot listen on {address}: Address already in use", done.stderr)


def test_a_reload_takes_a_good_config_spares_a_send_and_refuses_a_bad_one(live, slow):
    in_flight = live.start().propose()
    live.answer(live.ask(in_flight))
    until(lambda: slow.mails, "the send to begin")
    live.config["mailboxes"]["support"]["send"] = {"smtp": f"smtp://127.0.0.1:{live.world.port}"}
    live.config["people"]["bob"]["roles"].append("support-lead")
    assert '"reloaded"' in reload(live)
    slow.go_on.set()
    live.reaches(in_flight, "succeeded")

    (live.folder / "other").write_text("o" * 64)
    good = live.config["server"]
    for change, cause in [
        ({"htpp": "x"}, "server.htpp: unknown key"),
        ({"http": "127.0.0.1:9"}, "server.http: a change needs a restart"),
        ({"secret": "file:absent"}, "cannot be read"),
        ({"secret": "file:other"}, "the database depends on another secret"),
    ]:
        live.config["server"] = good | change
        assert cause in reload(live)
    request = live.propose()
    assert live.answer(live.ask(request, "bob")) == 250
    live.reaches(request, "succeeded")
    assert (len(live.sent(request)), len(slow.mails)) == (1, 1)


def test_sigterm_finishes_a_send_and_a_mail_and_ends_a_long_poll(live, slow):
    sending, answered, waiting = live.start().propose(), live.propose(), live.propose()
    live.answer(live.ask(sending))
    until(lambda: slow.mails, "the send to begin")
    rejection = live.provider.answer(live.ask(answered), "Reject")
    with ThreadPoolExecutor() as threads, contextlib.closing(smtplib.SMTP("127.0.0.1", live.smtp_port)) as smtp:
        written = threading.Event()
        poll = threads.submit(
            live.http.get,
            f"{live.url}/v1/requests/{waiting['id']}?wait=300",
            headers={"Authorization": f"Bearer {live.keys['helpdesk']}"},
            extensions={"trace": lambda event, _: event.endswith("send_request_body.complete") and written.set()},
        )
        assert written.wait(30)
        smtp.ehlo("mail.acme.example")
        smtp.mail("alice@acme.example")
        smtp.rcpt(configs.APPROVALS)
        live.process.terminate()
        assert poll.result().json()["state"] == "pending"
        assert smtp.data(rejection)[0] == 250
        assert live.process.poll() is None
        slow.go_on.set()
        assert live.process.wait(30) == 0
    states = {each["id"]: each["state"] for each in live.cli("requests", "list", "--json")["requests"]}
    assert (states[sending["id"]], states[answered["id"]]) == ("succeeded", "rejected")


def test_behind_a_proxy_under_a_sub_path_with_clean_logs(live):
    live.config["server"] |= {"public_url": f"{live.url}/tools/signoff", "trusted_proxies": ["127.0.0.1"]}
    with live.writing() as tx:
        live.keys["office"] = keys.create(tx, "agent", "helpdesk", "operator:test", networks=["10.1.0.0/16"])[1]
    request = live.start("approval-only", "--log-level", "debug").propose(configs.mail_payload(body="Plum jam\n"))

    def status(forwarded):
        return live.call("GET", "/actions", agent="office", headers={"X-Forwarded-For": forwarded}).status_code

    assert [status("10.1.2.3"), status("10.1.2.3, 203.0.113.9")] == [200, 401]

    ask = live.ask(request)
    link = re.search(r"http\S+/a/(\S+)", ask.text())
    assert link[0].startswith(f"{live.url}/tools/signoff/a/")
    for url in (link[0], link[0].replace("/tools/signoff", "")):  # A proxy may keep the prefix, or strip it.
        assert live.http.get(url).status_code == 200
    assert live.http.get(link[0].replace("/a/", "/nowhere/")).status_code == 404
    assert live.answer(ask) == 250
    live.reaches(request, "succeeded")

    lines = [json.loads(line) for line in live.log.splitlines()]
    told = [line["message"] for line in lines if line.get("request_id") == request["id"]]
    assert {"request.proposed", "request.approved", "call"} <= set(told)
    code = re.search(r"SO(-\w{4}){4}", ask.header("Subject"))[0]
    for secret in ("Plum jam", code, link[1], *live.keys.values(), configs.SECRET):
        assert secret not in live.log
