import json

import pytest
import tomli_w
from typer.testing import CliRunner

from gateway.cli.passkeys import app
from tests.support.authenticator import Authenticator, enrol


def run(desk, *words):
    path = desk.folder / "signoff.toml"
    path.write_text(tomli_w.dumps(desk.config))
    return CliRunner().invoke(app, ["passkey", *words, "--config", str(path)])


def listed(desk):
    return [(row["person"], row["status"]) for row in json.loads(run(desk, "list", "--json").stdout)["passkeys"]]


def test_invite_list_and_remove(desk):
    device = Authenticator()
    device.raw_id = b"\xf8" + device.raw_id  # Its id starts with a hyphen.
    enrol(desk.start(), "alice", device)
    invited = run(desk, "invite", "bob")
    assert "bob@acme.example" in invited.stdout
    assert "/p/" not in invited.stdout
    assert listed(desk) == [("alice", "active"), ("bob", "invited")]
    assert [run(desk, "remove", name).exit_code for name in (device.id, "bob", "bob")] == [0, 0, 1]
    assert listed(desk) == []


@pytest.mark.parametrize(
    ("change", "words", "says"),
    [
        (lambda config: None, ["bobb"], "bob"),
        (lambda config: None, ["bob", "--expires", "soon"], "--expires"),
        (lambda config: config["server"].pop("public_url"), ["bob"], "server.public_url"),
        (lambda config: config["server"].update(public_url="http://127.0.0.1:8025"), ["bob"], "IP address"),
        (lambda config: config["approvals"].pop("read"), ["bob"], "approvals.read"),
    ],
)
def test_an_invitation_that_could_not_work_is_refused_with_the_cause(desk, change, words, says):
    change(desk.config)
    result = run(desk, "invite", *words)
    assert result.exit_code == 2
    assert says in result.stderr
