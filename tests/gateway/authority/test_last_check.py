"""The last check, and rows written by hand."""

import pytest

from gateway.authority import pauses
from gateway.keyring import digest
from gateway.store import tables
from tests.support.configs import mail_payload
from tests.support.console import Console

AUTO = {"recipient_domains": ["customer.example"], "per_hour": 2, "sample": 0}


def approved(desk, action="send-reply"):
    """Approved, and not yet seen by the sender."""
    request = desk.start().propose(action=action)
    for ask in desk.notices(request, "ask"):
        desk.answer(ask)
    assert desk.stored(request).state == "approved"
    return request


def by_hand(desk, table, where, **values):
    assert desk.write(lambda tx: tx.update(table, where, **values))


def mark_approved(desk, request, **values):
    by_hand(desk, tables.requests, {"id": request.id}, state="approved", due_at=0, **values)


CHANGES = {
    "role withdrawn": (lambda c: c["people"]["alice"].update(roles=[]), "manual"),
    "role narrowed": (lambda c: c["people"]["alice"].update(mailboxes=["payroll"]), "manual"),
    "stronger proof demanded": (lambda c: c["people"]["alice"].update(proof="passkey"), "manual"),
    "quorum raised": (
        lambda c: c["actions"]["send-reply"].update(quorum=2, approvers=["support-lead", "finance"]),
        "pending",
    ),
    "sending address changed": (lambda c: c["mailboxes"]["support"].update(address="ceo@acme.example"), "pending"),
    "mailbox taken from the agent": (lambda c: c["agents"]["helpdesk"].update(mailboxes=[]), "denied"),
    "agent removed": (lambda c: c["agents"].pop("helpdesk"), "denied"),
    "action removed": (lambda c: c["actions"].pop("send-reply"), "denied"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_authority_is_that_of_todays_config(desk, name):
    request, (change, state) = approved(desk), CHANGES[name]
    change(desk.config)
    desk.reload()
    assert (desk.state(request), desk.ran(request)) == (state, [])


def test_a_changed_url_is_a_new_version(desk):
    request = approved(desk, "refund")
    desk.config["actions"]["refund"]["url"] = "https://elsewhere.example/refund"
    desk.reload()
    assert (desk.state(request), desk.stored(request).version, desk.ran(request)) == ("pending", 2, [])


def test_a_lowered_field_limit_denies_what_was_approved(desk):
    request = approved(desk, "refund")
    desk.config["actions"]["refund"]["fields"]["amount"]["max"] = 10
    desk.reload()
    assert (desk.state(request), desk.ran(request)) == ("denied", [])
    assert "not-run" in desk.topics(request, "bob")


@pytest.mark.parametrize("scope", ["all", "tenant:default", "mailbox:support", "action:send-reply"])
def test_a_pause_holds_until_it_is_lifted(desk, scope):
    request = approved(desk)
    desk.write(pauses.pause, scope, "operator:test")
    assert (desk.state(request), desk.ran(request)) == ("approved", [])
    desk.write(pauses.resume, scope, "operator:test")
    assert desk.state(request) == "succeeded"


def test_other_pauses_do_not_hold_it(desk):
    request = approved(desk)
    for scope in ("tenant:rival", "mailbox:payroll", "action:refund"):
        desk.write(pauses.pause, scope, "operator:test")
    assert desk.state(request) == "succeeded"


def test_a_state_written_by_hand_runs_nothing(desk):
    request = desk.start().propose()
    mark_approved(desk, request)
    assert (desk.state(request), desk.ran(request)) == ("pending", [])


def test_an_approval_record_written_by_hand_runs_nothing(desk):
    genuine = approved(desk)
    request = desk.propose()
    (grant,), (record,) = desk.rows(tables.grants, request_id=request.id), desk.rows(tables.approval_records)
    copy = record._asdict() | {
        "id": "rec_x",
        "request_id": request.id,
        "hash": request.payload_hash,
        "grant_id": grant.id,
    }
    desk.write(lambda tx: tx.insert(tables.approval_records, **copy))
    by_hand(desk, tables.grants, {"id": grant.id}, state="spent")
    mark_approved(desk, request)
    assert (len(desk.ran(genuine)), desk.ran(request)) == (1, [])


def test_a_verdict_written_by_hand_runs_nothing(desk):
    desk.config["actions"]["send-reply"]["auto"] = AUTO
    request = desk.start().propose()
    desk.mode("auto-within-limits")
    by_hand(desk, tables.versions, {"request_id": request.id}, verdict="run", mode="auto-within-limits")
    mark_approved(desk, request, asked=False)
    assert (desk.state(request), desk.ran(request)) == ("manual", [])


@pytest.mark.parametrize("rehash", [False, True])
def test_a_payload_changed_by_hand_runs_nothing(desk, rehash):
    request = approved(desk)
    (version,) = desk.rows(tables.versions)
    content = version.content | {"payload": version.content["payload"] | {"to": ["joe@other.example"]}}
    by_hand(
        desk,
        tables.versions,
        {"request_id": request.id},
        content=content,
        hash=digest(content) if rehash else version.hash,
    )
    assert (desk.state(request), desk.ran(request)) == ("manual", [])


@pytest.mark.parametrize("change", [{"target": "fax"}, {"source": {"x": 1}}, {"payload": {}}], ids=str)
def test_a_version_that_cannot_be_read_runs_nothing_and_its_owner_hears(desk, change):
    request = approved(desk)
    (version,) = desk.rows(tables.versions)
    by_hand(desk, tables.versions, {"request_id": request.id}, content=version.content | change)
    assert (desk.state(request), desk.ran(request)) == ("manual", [])
    (alert,) = desk.notices(kind="alert")
    assert "manual queue" in alert.text()


@pytest.mark.parametrize("change", [{"target": "fax"}, {"source": {"mailbox": "support", "x": 1}}], ids=str)
def test_a_version_that_cannot_be_read_holds_up_no_other_and_can_be_rejected(desk, change):
    changed, healthy = desk.start().propose(), desk.propose()
    ask, (version,) = desk.ask(changed), desk.rows(tables.versions, request_id=changed.id)
    by_hand(desk, tables.versions, {"request_id": changed.id}, content=version.content | change)
    desk.wait(1801)
    assert "reminder" in desk.topics(healthy, "alice")
    assert Console(desk).get("/requests").status == 200
    desk.answer(ask, "Reject")
    assert desk.state(changed) == "rejected"


def test_a_deadline_moved_by_hand_runs_nothing(desk):
    request = approved(desk)
    desk.now += 3601
    mark_approved(desk, request, open_until=desk.now + 100)
    assert desk.ran(request) == []


def test_a_rejection_undone_by_hand_runs_nothing(desk):
    request = approved(desk)
    desk.answer(desk.ask(request), "Reject")
    mark_approved(desk, request)
    assert desk.ran(request) == []


def test_what_has_run_does_not_run_again_when_marked_approved(desk):
    request = approved(desk)
    desk.work()
    mark_approved(desk, request)
    assert len(desk.ran(request)) == 1


@pytest.mark.parametrize(
    ("told", "later", "state"),
    [
        ("shadow", "auto-within-limits", "shadowed"),
        ("draft-only", "approval-only", "drafted"),
        ("approval-only", "shadow", "shadowed"),
        ("approval-only", "draft-only", "drafted"),
    ],
)
@pytest.mark.parametrize("action", ["send-reply", "refund"])
def test_the_lower_of_two_modes_applies(desk, told, later, state, action):
    request = desk.start(told).propose(action=action)
    asks = desk.notices(request, "ask")
    desk.mode(later, action)
    for ask in asks:
        desk.answer(ask)
    assert (desk.state(request), desk.ran(request)) == (state, [])


def test_a_draft_is_mailed_to_the_approver(desk):
    request = desk.start("draft-only").propose(mail_payload(bcc=["log@acme.example"]))
    desk.answer(desk.ask(request))
    desk.work()
    names = [part.get_filename() for mail in desk.notices(request, "receipt") for part in mail.message.walk()]
    assert sum(name.endswith(".eml") for name in filter(None, names)) == 1


@pytest.mark.parametrize("paused", [False, True])
def test_a_demotion_asks_about_what_was_to_run_unasked(desk, paused):
    desk.config["actions"]["send-reply"]["auto"] = AUTO
    request = desk.start("auto-within-limits").propose()
    assert request.state == "approved"
    if paused:
        desk.write(pauses.pause, "all", "operator:test")
        desk.work()
    desk.mode("approval-only")
    assert (desk.state(request), desk.ran(request)) == ("pending", [])


def test_narrowed_limits_ask_about_what_was_to_run_unasked(desk):
    desk.config["actions"]["send-reply"]["auto"] = AUTO
    request = desk.start("auto-within-limits").propose()
    desk.config["actions"]["send-reply"]["auto"] = AUTO | {"recipient_domains": []}
    desk.reload()
    assert (desk.state(request), desk.ran(request)) == ("pending", [])


def test_a_long_pause_releases_no_burst(desk):
    desk.config["actions"]["send-reply"] |= {"auto": AUTO, "ttl": "1d"}
    desk.start("auto-within-limits").write(pauses.pause, "all", "operator:test")
    requests = []
    for _ in range(3):
        requests += [desk.propose(), desk.propose()]
        desk.wait(3601)
    assert {desk.state(request) for request in requests} == {"approved"}
    desk.write(pauses.resume, "all", "operator:test")
    assert sorted(map(desk.state, requests)) == ["pending"] * 4 + ["succeeded"] * 2
