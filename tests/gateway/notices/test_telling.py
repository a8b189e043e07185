"""What approvers are told is what happens, and no request waits for people who cannot answer it."""

import pytest

from gateway.authority import claiming, pauses, settling
from gateway.content import LookedUp
from gateway.notices import reach
from outbound.targets.interface import Doubtful, NotDone
from tests.support.browser import Browser


def test_nobody_is_told_trial_about_an_approval_that_can_still_run(desk):
    request = desk.start().propose()
    desk.write(pauses.pause, "all", "operator:test")
    desk.mode("shadow")
    ask, browser = desk.ask(request), Browser(desk)
    told = [ask.text(), browser.open(ask.link).text, browser.decide(ask).text, desk.ask(request, kind="receipt").text()]
    desk.mode("approval-only")
    desk.write(pauses.resume, "all", "operator:test")
    assert desk.state(request) == "succeeded"
    assert [text for text in told if "trial" in text.lower()] == []


@pytest.mark.parametrize("action", ["send-reply", "refund"])
@pytest.mark.parametrize("later", ["shadow", "draft-only"])
@pytest.mark.parametrize("demoted", [False, True])
def test_an_approver_is_told_when_a_demotion_holds_their_approval_back(desk, action, later, demoted):
    request = desk.start("approval-only" if demoted else later).propose(action=action)
    for ask in desk.notices(request, "ask"):
        desk.answer(ask)
    desk.mode(later, action)
    desk.work()
    assert desk.topics(request, "bob" if action == "refund" else "alice").count("held-back") == demoted


def test_an_approver_is_told_when_what_they_approved_is_put_on_hold(desk):
    request = desk.start().propose(action="refund")
    for ask in desk.notices(request, "ask"):
        desk.answer(ask)
    desk.config["people"]["chi"]["roles"] = []
    desk.reload()
    assert desk.state(request) == "manual"
    assert "on hold" in desk.ask(request, "bob", "receipt").text()


@pytest.mark.parametrize(("result", "state"), [(NotDone("451", True), "rejected"), (Doubtful("no answer"), "unknown")])
def test_a_rejection_during_a_try_stops_every_later_one(desk, result, state):
    request = desk.start().propose()
    ask = desk.ask(request)
    desk.answer(ask)
    claim = desk.write(claiming.claim, request.id, LookedUp())
    desk.answer(ask, "Reject")
    desk.write(settling.settle, request.id, claim.attempt, result)
    desk.now += 60
    assert desk.write(claiming.claim_repeat, request.id, 3600) is None
    assert (desk.state(request), desk.ran(request)) == (state, [])
    assert {"too-late", "stopped" if state == "rejected" else "unknown"} <= set(desk.topics(request, "alice"))


def test_whoever_has_lost_the_role_gets_no_reminder(desk):
    desk.config["people"]["bob"]["roles"] = ["support-lead"]
    request = desk.start().propose()
    desk.ask(request)
    desk.config["people"]["alice"]["roles"] = []
    desk.reload()
    desk.wait(1801)
    assert [mail.recipients for mail in desk.notices(request, "reminder")] == [["bob@acme.example"]]


CHANGES = {
    "nothing": ({}, "pending", ["alice@acme.example"]),
    "role moved": (
        {"alice": {"roles": []}, "bob": {"roles": ["support-lead"]}},
        "pending",
        ["alice@acme.example", "bob@acme.example"],
    ),
    "address changed": ({"alice": {"email": "at@acme.example"}}, "pending", ["alice@acme.example", "at@acme.example"]),
    "role withdrawn": ({"alice": {"roles": []}}, "manual", ["alice@acme.example"]),
    "no usable proof": ({"alice": {"proof": "passkey"}}, "manual", ["alice@acme.example"]),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_waiting_request_follows_the_directory(desk, name):
    changes, state, asked = CHANGES[name]
    request = desk.start().propose()
    desk.ask(request)
    for person, keys in changes.items():
        desk.config["people"][person] |= keys
    desk.reload()
    for _ in range(2):
        desk.call(reach.follow_directory, desk.store)
    asks = desk.notices(request, "ask")
    assert (desk.state(request), [ask.recipients[0] for ask in asks]) == (state, asked)
    desk.answer(asks[-1])
    assert len(desk.ran(request)) == (state == "pending")


def test_an_approval_that_still_counts_is_kept_when_the_other_approver_leaves(desk):
    request = desk.start().propose(action="refund")
    desk.answer(desk.ask(request, "bob"))
    del desk.config["people"]["chi"]
    desk.config["people"]["alice"]["roles"].append("finance")
    desk.reload()
    desk.call(reach.follow_directory, desk.store)
    desk.answer(desk.ask(request, "alice"))
    assert desk.state(request) == "succeeded"


def test_a_reviewer_is_offered_no_proof_that_they_lack(desk):
    desk.config["actions"]["send-reply"]["auto"] = {"recipient_domains": ["customer.example"], "sample": 1}
    desk.config["people"]["alice"]["proof"] = "passkey"
    request = desk.start("auto-within-limits").propose()
    desk.work()
    text = " ".join(desk.ask(request, kind="review").text().split())
    assert "no way to confirm that this was right" in text
    assert "your passkey" not in text
    assert "ask you again" not in text
