import shutil
import sqlite3

import pytest

from gateway.admin import backups, recovery, suspension
from gateway.authority import claiming, credentials, modes, pauses
from gateway.content import LookedUp
from gateway.evidence import checkpoints
from gateway.http import keys
from gateway.intake import operating
from gateway.loading.files import parse
from gateway.refusals import Conflict, NotFound
from gateway.store.engine import sqlite_path
from gateway.store.tables import console_tokens
from tests.support import configs

ME = "operator:test"


def approved(desk):
    request = desk.propose()
    assert desk.answer(desk.ask(request))
    return request


def move_to(desk, database):
    desk.config["server"]["database"] = database
    desk.start(mode=None)


@pytest.fixture(params=["recover", "restore", "copy"])
def turn_back(request, desk, new_database):
    """Notes the present state, and gives what goes back to it."""
    file = desk.folder / "backup.db"

    def restore():
        desk.config["server"]["database"] = new_database()
        backups.restore(parse(desk.config, desk.folder), file)
        desk.start(mode=None)

    def note():
        if request.param == "recover":
            return lambda: desk.write(recovery.recover, ME)
        backups.back_up(desk.store, file, ME)
        return restore if request.param == "restore" else lambda: move_to(desk, f"sqlite:///{file}")

    return note


def test_whatever_was_open_waits_for_a_person(desk, turn_back):
    desk.start()
    done = approved(desk)
    assert desk.state(done) == "succeeded"
    pending, ready, sending = desk.propose(), approved(desk), approved(desk)
    ask = desk.ask(pending)
    assert desk.write(claiming.claim, sending.id, LookedUp())
    unsent = desk.propose()
    go_back = turn_back()
    desk.now += 7200  # Past every deadline.
    go_back()

    assert pauses.ALL in desk.read(pauses.paused)
    desk.answer(ask)
    desk.write(pauses.resume, pauses.ALL, ME)
    desk.wait(60)
    states = [desk.state(each) for each in (done, pending, ready, unsent, sending)]
    assert states == ["succeeded", "manual", "manual", "manual", "unknown"]
    assert [order.request_id for order in desk.world.orders] == [done.id]
    assert not desk.notices(unsent, "ask")
    assert len([mail for mail in desk.notices(kind="alert") if not mail.header("X-Signoff-Request")]) == 1
    assert desk.read(checkpoints.verify)

    desk.call(operating.resolve, desk.gateway, ready.id, "ask", ME, "it did not run", None)
    assert desk.state(ready) == "pending"
    assert desk.answer(desk.ask(ready))
    assert len(desk.ran(ready)) == 1


def test_a_code_from_before_is_void_even_before_its_deadline(desk, turn_back):
    request = desk.start().propose()
    old = desk.ask(request)
    turn_back()()
    desk.write(pauses.resume, pauses.ALL, ME)
    desk.answer(old)
    assert desk.state(request) == "manual"
    desk.call(operating.resolve, desk.gateway, request.id, "ask", ME, "again", None)
    desk.answer(old)
    assert desk.state(request) == "pending"


def test_what_may_have_been_withdrawn_since_does_not_come_back(desk, turn_back):
    desk.config["actions"]["send-reply"] = configs.mail_action(auto={"recipient_domains": ["customer.example"]})
    desk.start("auto-within-limits")
    key, revoked = desk.key(), desk.key()
    revoked_id = desk.write(keys.revoke, revoked, ME)[0]
    desk.write(credentials.add, "alice", "alice@acme.example", credentials.UnconfirmedPasskey("phone", b"public", 0))
    session = {"digest": "d", "kind": "session", "person": "alice", "expires_at": desk.now + 60, "signature": "s"}
    desk.write(lambda tx: tx.insert(console_tokens, **session))
    turn_back()()
    assert not desk.rows(console_tokens)

    def status():
        return desk.client().get("/v1/actions", headers={"Authorization": f"Bearer {key}"}).status_code

    assert desk.read(modes.in_force, "send-reply") == "approval-only"
    assert (status(), desk.read(credentials.of, "alice")) == (401, [])
    with pytest.raises(NotFound):
        desk.write(suspension.reinstate, revoked_id, ME)
    for each in desk.read(suspension.waiting):
        desk.write(suspension.reinstate, each.id, ME)
    assert (status(), len(desk.read(credentials.of, "alice"))) == (200, 1)


def test_a_suspended_key_that_is_revoked_stays_revoked(desk):
    key = desk.start().key()
    desk.write(recovery.recover, ME)
    (key_id,) = desk.write(keys.revoke, key, ME)
    with pytest.raises(NotFound):
        desk.write(suspension.reinstate, key_id, ME)


def test_a_backup_is_private_and_neither_replaces_a_file_nor_changes_the_database(desk):
    request = desk.start().propose()
    backups.back_up(desk.store, file := desk.folder / "backup.db", ME)
    assert file.stat().st_mode & 0o777 == 0o600
    assert (desk.state(request), desk.read(pauses.paused)) == ("pending", {})
    with pytest.raises(Conflict, match="exists"):
        backups.back_up(desk.store, file, ME)
    with pytest.raises(Conflict, match="in use" if sqlite_path(desk.store.config.server.database) else "not empty"):
        backups.restore(desk.store.config, file)
    assert desk.state(request) == "pending"


def test_the_log_of_a_database_that_is_gone_is_set_aside_too(desk):
    backups.back_up(desk.start().store, file := desk.folder / "backup.db", ME)
    desk.config["server"]["database"] = "sqlite:///gone.db"
    (desk.folder / "gone.db-wal").write_text("the newest commits")
    aside = backups.restore(parse(desk.config, desk.folder), file)
    assert (aside / "gone.db-wal").read_text() == "the newest commits"


def test_only_a_whole_backup_is_restored(desk):
    backups.back_up(desk.start().store, file := desk.folder / "backup.db", ME)
    (desk.folder / "cut").write_bytes(file.read_bytes()[:20000])
    (desk.folder / "text").write_text("hello " * 100)
    sqlite3.connect(desk.folder / "other").execute("CREATE TABLE t (a)").connection.close()
    for name, cause in {"cut": "damaged", "text": "no backup", "other": "signoff recover", "none": "no file"}.items():
        with pytest.raises(Conflict, match=cause):
            backups.restore(desk.store.config, desk.folder / name)


@pytest.mark.parametrize("way", ["restore", "copy"])
def test_what_ran_after_the_backup_does_not_run_again(live, way):
    """The server is killed, so the copy lands beside a log that belongs to the later database."""
    live.config["server"]["database"] = "sqlite:///signoff.db"
    request = live.start().propose()
    approval = live.provider.answer(live.ask(request), "Approve")
    live.cli("backup", "backup.db")
    live.deliver(approval)
    live.reaches(request, "succeeded")
    live.kill()
    assert (live.folder / "signoff.db-wal").stat().st_size
    if way == "copy":
        shutil.copyfile(live.folder / "backup.db", live.folder / "signoff.db")
    else:
        assert "replaced-" in live.cli("restore", "backup.db")

    live.cli("reinstate", live.keys["helpdesk"].split("_")[1])
    live.start(mode=None).deliver(approval)
    assert (live.state(request), len(live.sent(request))) == ("manual", 1)
    assert "resumed" in live.cli("resume")
    assert live.cli("audit", "verify", "--json")["valid"]
