"""What an authenticated answer does, whatever the channel."""

import pytest

from gateway.authority import pauses
from gateway.intake import proposing
from gateway.store import tables
from tests.support.configs import mail_payload


def test_an_approval_runs_the_request_once(desk):
    request = desk.start().propose()
    assert desk.ran(request) == []
    desk.answer(desk.ask(request))
    desk.answer(desk.ask(request))
    assert desk.state(request) == "succeeded"
    assert [order.payload for order in desk.ran(request)] == [request.payload]
    assert sorted(desk.topics(request, "alice")) == ["approved", "ask", "spent"]


def test_a_rejection_is_final_and_its_reason_reaches_the_agent_but_not_the_audit_log(desk):
    request = desk.start().propose()
    desk.answer(desk.ask(request), "Reject\nWrong customer.")
    desk.answer(desk.ask(request))
    seen = desk.call(proposing.get, desk.gateway, desk.agent(), request.id)
    assert (seen.state, seen.detail, desk.ran(request)) == ("rejected", "Wrong customer.", [])
    assert "Wrong customer" not in str(desk.events())


def test_stop_is_heard_with_a_spent_code(desk):
    request = desk.start().propose()
    desk.write(pauses.pause, "all", "operator:test")
    desk.answer(desk.ask(request))
    assert desk.state(request) == "approved"
    desk.answer(desk.ask(request), "Reject")
    desk.write(pauses.resume, "all", "operator:test")
    assert (desk.state(request), desk.ran(request)) == ("rejected", [])


def test_stop_is_heard_with_a_replaced_code(desk):
    request = desk.start().propose()
    old = desk.ask(request)
    desk.revise(request, body="Another text")
    desk.answer(old, "Reject")
    assert desk.state(request) == "rejected"


def test_a_stop_after_the_start_is_told_that_it_came_too_late(desk):
    request = desk.start().propose()
    desk.answer(desk.ask(request))
    desk.work()
    desk.answer(desk.ask(request), "Reject")
    assert desk.state(request) == "succeeded"
    assert "too-late" in desk.topics(request, "alice")


def test_a_revision_voids_approvals_of_the_version_before(desk):
    request = desk.start().propose(action="refund")
    bob, chi = desk.ask(request, "bob"), desk.ask(request, "chi")
    desk.answer(bob)
    revised = desk.revise(request, amount="4000")
    desk.answer(chi)
    desk.answer(desk.ask(revised, "chi"))
    assert (revised.version, desk.state(request)) == (2, "pending")
    desk.answer(desk.ask(revised, "bob"))
    assert [order.payload["amount"] for order in desk.ran(request)] == ["4000"]


def test_expiry_holds_before_any_timer_has_run(desk):
    request = desk.start().propose()
    ask = desk.ask(request)
    desk.now += 3600
    assert desk.call(proposing.get, desk.gateway, desk.agent(), request.id).state == "expired"
    desk.answer(ask)
    assert (desk.rows(tables.approval_records), desk.ran(request)) == ([], [])


def test_the_deadline_runs_through_a_pause_and_the_approver_is_told(desk):
    request = desk.start().propose()
    desk.write(pauses.pause, "all", "operator:test")
    desk.answer(desk.ask(request))
    desk.wait(3600)
    desk.write(pauses.resume, "all", "operator:test")
    assert (desk.state(request), desk.ran(request)) == ("expired", [])
    assert "lapsed" in desk.topics(request, "alice")


def test_a_quorum_counts_people_and_not_addresses(desk):
    desk.config["people"]["bob"]["aliases"] = ["b.nguyen@acme.example"]
    request = desk.start().propose(action="refund")
    desk.answer(desk.ask(request, "bob"))
    desk.answer(desk.ask(request, "bob"), From="b.nguyen@acme.example")
    assert desk.state(request) == "pending"


def test_one_rejection_ends_a_quorum(desk):
    request = desk.start().propose(action="refund")
    desk.answer(desk.ask(request, "bob"))
    desk.answer(desk.ask(request, "chi"), "Reject")
    assert desk.state(request) == "rejected"
    assert "overruled" in desk.topics(request, "bob")


@pytest.mark.parametrize(("risk", "asked"), [("medium", True), ("high", False)])
def test_the_maker_is_asked_only_where_no_checker_is_needed(desk, risk, asked):
    desk.config["agents"]["helpdesk"]["operator"] = "alice"
    desk.config["people"]["bob"]["roles"].append("support-lead")
    desk.config["actions"]["send-reply"]["risk"] = risk
    request = desk.start().propose()
    assert bool(desk.notices(request, "ask", "alice")) == asked
    assert desk.notices(request, "ask", "bob")


def test_whoever_edits_a_high_risk_version_is_its_maker(desk):
    desk.config["people"]["bob"]["roles"].append("support-lead")
    desk.config["actions"]["send-reply"]["risk"] = "high"
    request = desk.start().propose(mail_payload())
    desk.answer(desk.ask(request), "Edit\nHello Jane, it leaves on Monday.")
    second = [mail.recipients for mail in desk.notices(request, "ask") if mail.header("X-Signoff-Version") == "2"]
    assert second == [["bob@acme.example"]]


def test_a_name_that_now_stands_for_another_address_cannot_use_the_old_grant(desk):
    request = desk.start().propose()
    ask = desk.ask(request)
    desk.config["people"]["alice"]["email"] = "another.alice@acme.example"
    desk.reload()
    desk.answer(ask, From="another.alice@acme.example")
    assert desk.ran(request) == []


def test_a_copy_of_the_database_holds_no_code_link_or_key(desk):
    key, request = desk.start().key(), desk.propose()
    ask = desk.ask(request)
    desk.answer(ask)
    desk.work()
    copy = repr([desk.rows(table) for table in tables.metadata.tables.values()])
    assert request.payload["subject"] in copy
    for secret in (ask.code, ask.link.partition("/a/")[2], key):
        assert secret not in copy
