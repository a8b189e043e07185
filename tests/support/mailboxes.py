"""Fixtures for tests of real connections. A conftest.py imports them."""

import contextlib
import hashlib
import mailbox
import os
import secrets
from datetime import UTC, datetime

import pytest

from outbound.targets.interface import Order
from tests.support import configs, mailera, sign_in_service
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.graph import Graph
from tests.support.smtp_server import SmtpServer

ADDRESS = "support@acme.example"
ENV = {
    "IMAP_PASSWORD": PASSWORD,
    "CLIENT_SECRET": sign_in_service.CLIENT_SECRET,
    "MAILERA_READ_KEY": mailera.READ_KEY,
    "MAILERA_SEND_KEY": mailera.SEND_KEY,
}


def letter(subject, body="Hello"):
    return f"From: Jane <jane@customer.example>\r\nTo: {ADDRESS}\r\nSubject: {subject}\r\n\r\n{body}\r\n".encode()


def order(files=None, thread=(), **payload):
    """`files` maps names to contents; `thread` is the ids of the mails before it."""
    payload, contents = configs.mail_payload(**payload), {}
    for name, content in (files or {}).items():
        contents[sha256 := hashlib.sha256(content).hexdigest()] = content
        listed = {"filename": name, "content_type": "application/pdf", "sha256": sha256, "size": len(content)}
        payload.setdefault("attachments", []).append(listed)
    key, last = secrets.token_hex(12), thread[-1] if thread else None
    return Order(f"req_{key}", "send-reply", 1, key, ADDRESS, payload, 0, contents, "Acme Hỗ trợ", last, [*thread[:-1]])


class MaildirBox:
    def __init__(self, path):
        self.path, self.inbox = path, mailbox.Maildir(path)
        self.read = {"maildir": str(path)}

    def add(self, raw, folder="inbox", at=None):
        box = self.inbox if folder == "inbox" else self.inbox.add_folder(folder.title())
        name = box.add(raw)
        if at:
            os.utime(self.path / ("" if folder == "inbox" else f".{folder.title()}") / "new" / name, (at, at))

    def raws(self, folder):
        box = self.inbox.add_folder(folder.title())
        return [box.get_bytes(key) for key in box.iterkeys()]


class ImapBox:
    def __init__(self, dovecot):
        self.dovecot, self.user = dovecot, f"{secrets.token_hex(6)}@acme.example"
        self.read = dovecot.read(self.user)

    def add(self, raw, folder="inbox", at=None):
        self.dovecot.add(self.user, raw, folder.title(), at and datetime.fromtimestamp(at, UTC))

    def raws(self, folder):
        return [raw for raw, _ in self.dovecot.mails(self.user, folder.title())]

    def renumber(self):
        """As after a move to another server: the same mails and dates under a new UIDVALIDITY."""
        with self.dovecot.client(self.user) as client:
            before = client.folder_status("INBOX", ["UIDVALIDITY"])[b"UIDVALIDITY"]
        home = self.dovecot.mail / self.user.partition("@")[0]
        self.dovecot.stop()
        for index in home.glob("dovecot.*index*"):
            index.unlink()
        (home / "dovecot-uidlist").write_text(f"3 V{before + 1000} N1\n")
        self.dovecot.start()


class GraphBox:
    def __init__(self, graph):
        self.graph, self.read = graph, graph.table()

    def add(self, raw, folder="inbox", at=None):
        self.graph.add(raw, folder.replace("sent", "sentitems").replace("junk", "junkemail"), at)

    def raws(self, folder):
        return self.graph.raws(folder.replace("sent", "sentitems"))

    def renumber(self):
        self.graph.epoch += 1


class MaileraBox:
    def __init__(self, tools):
        self.tools, self.read = tools, tools.table()

    def add(self, raw, folder="inbox", at=None):
        self.tools.add(raw, at)


@pytest.fixture
def connect(desk, monkeypatch):
    """Starts the desk with real targets, and with these keys in mailboxes.support."""
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)

    def connect(mode="approval-only", **keys):
        desk.config["mailboxes"]["support"] |= keys
        desk.start(mode)
        del desk.gateway.targets
        return desk.gateway

    return connect


@pytest.fixture
def box(request, tmp_path):
    """A mailbox of the kind that the test's parameter names."""
    if request.param == "maildir":
        return MaildirBox(tmp_path / "Maildir")
    kind, server = {
        "imap": (ImapBox, "dovecot"),
        "graph": (GraphBox, "graph"),
        "mailera": (MaileraBox, "mailera_tools"),
    }[request.param]
    return kind(request.getfixturevalue(server))


def kinds(*names):
    return pytest.mark.parametrize("box", names, indirect=True)


@pytest.fixture(scope="module")
def dovecot():
    with contextlib.closing(Dovecot()) as server:
        yield server


@pytest.fixture
def sign_in():
    with contextlib.closing(sign_in_service.SignInService()) as service:
        yield service


@pytest.fixture
def graph(sign_in):
    with contextlib.closing(Graph(sign_in, ADDRESS)) as service:
        yield service


@pytest.fixture
def mailera_tools():
    with contextlib.closing(mailera.MaileraTools()) as service:
        yield service


@pytest.fixture
def mailera_api():
    with contextlib.closing(mailera.MaileraApi()) as service:
        yield service


@pytest.fixture
def smtp():
    with contextlib.closing(SmtpServer()) as server:
        yield server
