"""Against a real clamd, with one signature of our own."""

import asyncio
import subprocess
import tempfile
from pathlib import Path

import pytest

from gateway.config.values import Endpoint
from gateway.mailroom.clamd import NoAnswer, virus_in
from tests.support import configs
from tests.support.inboxes import Inbox, Mcp, mail
from tests.support.live import free_port, until
from tests.support.programs import program

MARKER = b"a harmless marker that stands for a virus"
INFECTED = mail(attachments=[("invoice.bin", b"\0" * 600_000 + MARKER)])


@pytest.fixture(scope="module")
def clamd():
    with tempfile.TemporaryDirectory() as name:  # A socket's path must be short.
        folder, port = Path(name), free_port()
        (folder / "own.ndb").write_text(f"Signoff.Marker:0:*:{MARKER.hex()}\n")
        settings = {"DatabaseDirectory": folder, "LocalSocket": folder / "socket", "Foreground": "yes"}
        settings |= {"TCPAddr": "127.0.0.1", "TCPSocket": port, "StreamMaxLength": "1M"}
        (folder / "clamd.conf").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        with subprocess.Popen([program("clamd"), "-c", folder / "clamd.conf"], stdout=subprocess.DEVNULL) as process:
            try:
                until((folder / "socket").exists, "clamd")
                yield folder / "socket", Endpoint("127.0.0.1", port)
            finally:
                process.kill()


def test_verdicts_on_both_kinds_of_socket(clamd):
    for address in clamd:
        assert asyncio.run(virus_in(address, mail())) is None
        assert asyncio.run(virus_in(address, INFECTED)).startswith("Signoff.Marker")
        with pytest.raises(NoAnswer):
            asyncio.run(virus_in(address, b"x" * 2**21))


def test_a_hit_quarantines(desk, clamd):
    desk.config["mailroom"] = {"clamd": f"127.0.0.1:{clamd[1].port}"}
    Inbox(desk).add(INFECTED)
    mcp = Mcp(desk.start().client("helpdesk"))
    (listed,) = mcp.listed()
    assert "Signoff.Marker" in listed["withheld"]
    assert listed["subject"] == ""
    assert "(quarantine)" in mcp.refusal("get_message", **mcp.newest())
    proposal = {"action": "send-reply", "payload": configs.mail_payload(), "source": mcp.newest()}
    assert "(quarantine)" in mcp.refusal("propose_action", **proposal)


def test_a_dead_scanner_quarantines_until_it_is_back(desk, clamd):
    link = clamd[0].with_name("link")
    desk.config["mailroom"] = {"clamd": str(link)}
    Inbox(desk).add(mail())
    mcp = Mcp(desk.start().client("helpdesk"))
    assert "quarantined" in mcp.listed()[0]["withheld"]
    assert "(quarantine)" in mcp.refusal("get_message", **mcp.newest())
    link.symlink_to(clamd[0])
    assert mcp.listed()[0]["subject"] == mcp("get_message", **mcp.newest())["subject"] == "My parcel"
