"""The chain, its checkpoints and receipts, through the command."""

import base64
import json

import pytest
import tomli_w
from typer.testing import CliRunner

from gateway.cli.main import app
from gateway.evidence import checkpoints, receipts, signing
from gateway.refusals import Conflict
from gateway.store import audit, tables
from gateway.store.tables import checkpoints as checkpoint_rows


@pytest.fixture
def done(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    (desk.folder / "signoff.toml").write_text(tomli_w.dumps(desk.config))
    request = desk.start().propose()
    desk.answer(desk.ask(request))
    assert desk.state(request) == "succeeded"
    return request


def run(*words):
    return CliRunner().invoke(app, ["audit", *words], catch_exceptions=False)


def refused(*words):
    result = run("verify", *words)
    assert result.exit_code == 1, result.output
    return result.stderr


def rewrite(desk, change, keep_seals=True):
    """As someone with the database and the source code, but no secret, would."""
    events, previous = change(desk.read(lambda tx: list(audit.rows(tx.connection)))), audit.GENESIS
    for seq, event in enumerate(events, 1):
        event["seq"], event["seal"] = seq, event["seal"] if keep_seals else None
        event["hash"] = previous = audit.chained_hash(previous, event)
    desk.write(lambda tx: (tx.delete(tables.audit), [tx.insert(tables.audit, **event) for event in events]))


def without_the_answer(events):
    return [event for event in events if event["event"] != "answer.approve"]


def test_a_changed_or_missing_event_is_named(desk, done):
    assert json.loads(run("verify", "--json").stdout)["events"] == len(desk.events())
    desk.write(lambda tx: tx.update(tables.audit, {"seq": 4}, actor="person:bob"))
    assert "event 4 does not match" in refused()
    desk.write(lambda tx: tx.delete(tables.audit, seq=2))
    assert "event 2 is missing" in refused()


@pytest.mark.parametrize("keep_seals", [True, False])
@pytest.mark.parametrize("keep_checkpoints", [True, False])
def test_a_rewritten_chain_is_noticed_and_never_signed(desk, done, keep_seals, keep_checkpoints):
    desk.call(checkpoints.make, desk.store)
    desk.propose()
    rewrite(desk, without_the_answer, keep_seals)
    if not keep_checkpoints:
        desk.write(lambda tx: tx.delete(checkpoint_rows))
    assert run("checkpoint").exit_code == 1
    assert "rewritten" in refused()


def test_a_cut_off_chain_is_noticed_against_an_exported_checkpoint(desk, done):
    run("checkpoint", "-o", "kept.json")
    assert run("verify", "--checkpoint", "kept.json").exit_code == 0
    rewrite(desk, lambda events: events[:-2])
    desk.write(lambda tx: tx.delete(checkpoint_rows))
    assert run("verify").exit_code == 0
    assert "cut off" in refused("--checkpoint", "kept.json")
    assert "cut off" in refused("kept.json")


def test_the_chain_verifies_after_its_secret_is_rotated_away(desk, done, monkeypatch):
    monkeypatch.setenv("NEW", "n" * 40)
    desk.config["server"] |= {"secret": "env:NEW", "previous_secrets": ["env:SIGNOFF_SECRET"]}
    desk.reload()
    desk.call(checkpoints.make, desk.store)
    desk.config["server"]["previous_secrets"] = []
    desk.reload()
    desk.propose()
    assert desk.read(checkpoints.verify) == len(desk.events())


def test_an_export_verifies_with_no_database(desk, done):
    run("checkpoint", "-o", "kept.json")
    export = desk.folder / "audit.jsonl"
    export.write_text(text := run("export").stdout)
    (desk.folder / "signoff.toml").unlink()
    assert run("verify", "audit.jsonl", "--checkpoint", "kept.json").exit_code == 0
    export.write_text(text.replace("person:alice", "person:bob"))
    assert "does not match" in refused("audit.jsonl")


def receipt_of(desk, request):
    file = desk.folder / run("receipt", request.id).stdout.strip()
    return file, json.loads(file.read_text())


def test_a_receipt_verifies_with_no_config_database_or_network(desk, done):
    file, receipt = receipt_of(desk, done)
    key = run("key").stdout.strip()
    (desk.folder / "signoff.toml").unlink()
    assert receipt["version"]["content"]["payload"] == done.payload
    assert "a mail from alice@acme.example that acme.example signed" in run("verify", file.name, "--key", key).stdout
    assert "another key" in refused(file.name, "--key", "00" * 32)


@pytest.mark.parametrize("text", ["Your parcel", "succeeded", '"alice"'])
def test_a_changed_receipt_is_refused(desk, done, text):
    file, _ = receipt_of(desk, done)
    file.write_text(file.read_text().replace(text, text.upper(), 1))
    assert "changed after signing" in refused(file.name)


def swap_mail(receipt, change):
    record = receipt["approval_records"][0]
    record["evidence"] = base64.b64encode(change(base64.b64decode(record["evidence"]))).decode()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda receipt: receipt["version"]["content"]["payload"].update(body="x"), "does not match its hash"),
        (lambda receipt: swap_mail(receipt, lambda raw: raw + b"more"), "does not verify"),
        (lambda receipt: receipt["approval_records"][0].update(code_digest="0"), "another grant"),
        (lambda receipt: receipt["approval_records"].clear(), "neither approval records nor a verdict"),
        (lambda receipt: receipt["executions"][0].update(hash="0"), "something else"),
    ],
)
def test_the_gateways_signature_alone_does_not_make_a_receipt_valid(desk, done, change, cause):
    file, receipt = receipt_of(desk, done)
    change(receipt)
    del receipt["signature"]
    file.write_text(json.dumps(signing.signed(desk.store.keyring(), receipts.KIND, receipt)))
    assert cause in refused(file.name)


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\xff\x00", b'{"a": 1, "a": 2}', b'{"seq": 1}'])
def test_another_file_is_refused_by_name(desk, done, content):
    (desk.folder / "other").write_bytes(content)
    assert "other is not valid" in refused("other")


def test_an_open_request_has_no_receipt_since_its_link_could_still_reject(desk, done):
    with pytest.raises(Conflict):
        desk.read(receipts.make, desk.stored(desk.propose()))
