"""Guards that stand behind another one. Each test takes the one in front away, or looks between the two."""

import pytest

from gateway.authority import answers, claiming, decisions, grants, lifecycle, pauses, proposals
from gateway.content import LookedUp
from gateway.intake import proposing
from gateway.store import tables
from outbound.targets.interface import Doubtful
from tests.gateway.authority.test_last_check import AUTO, approved, by_hand, mark_approved


def test_one_approval_of_two_is_not_called_approved(desk):
    request = desk.start().propose(action="refund")
    desk.answer(desk.ask(request, "bob"))
    assert (desk.stored(request).state, "counted" in desk.topics(request, "bob")) == ("pending", True)


@pytest.mark.parametrize("mode", ["shadow", "draft-only", "approval-only"])
def test_below_auto_what_is_inside_the_limits_is_asked_from_the_start(desk, mode):
    desk.config["actions"]["send-reply"]["auto"] = AUTO
    request = desk.start(mode).propose()
    assert (request.state, request.verdict, request.reasons) == ("pending", "ask", [])


def test_one_person_with_two_seats_is_one_approval(desk):
    desk.config["people"]["chi"]["substitute"] = "bob"
    request = desk.start().propose(action="refund")
    desk.answer(desk.ask(request, "bob"))

    def as_substitute(tx):
        version = lifecycle.current(tx, lifecycle.find(tx, request.id))
        grant = grants.issue(tx, "ask", "bob", "chi", version, version.mode, version.expires_at)
        return decisions.decide(tx, grant.id, answers.Answer("approve", "reply")).outcome

    assert (desk.write(as_substitute), desk.ran(request)) == ("counted", [])


def test_a_version_turned_back_by_hand_runs_nothing(desk):
    request = approved(desk)
    desk.revise(request, body="Another text.")
    assert [grant.state for grant in desk.rows(tables.grants, version=1)] == ["void"]
    by_hand(desk, tables.grants, {"version": 1}, state="spent")
    mark_approved(desk, request, version=1)
    assert (desk.state(request), desk.ran(request)) == ("manual", [])


@pytest.mark.parametrize(
    "change",
    [
        {"person": "bob"},
        {"address": "bob@acme.example"},
        {"seat": "bob"},
        {"mode": "auto-within-limits"},
        {"hash": "0" * 64},
        {"version": 2},
        {"expires_at": 4e9},
        {"purpose": "review"},
    ],
    ids=str,
)
def test_a_grant_changed_by_hand_has_no_code_and_no_link(desk, change):
    ask = desk.start().ask(desk.propose())

    def found(tx):
        return [bool(grants.by_code(tx, ask.code)), bool(grants.by_token(tx, ask.link.rpartition("/")[2]))]

    assert desk.read(found) == [True, True]
    by_hand(desk, tables.grants, {}, **change)
    assert desk.read(found) == [False, False]


def test_an_approval_does_not_pass_to_whoever_takes_over_the_name(desk):
    request = approved(desk)
    desk.config["people"]["alice"]["email"] = "another@acme.example"
    desk.reload()
    assert (desk.state(request), desk.ran(request)) == ("pending", [])


def test_an_approval_whose_grant_is_void_runs_nothing(desk):
    request = approved(desk)
    desk.write(grants.void_all, request.id)
    assert (desk.state(request), desk.ran(request)) == ("pending", [])


def test_a_payload_that_todays_fields_would_refuse_runs_nothing(desk):
    request = approved(desk, "refund")
    desk.config["actions"]["refund"]["fields"]["order"]["max_length"] = 2
    desk.reload()
    assert (desk.state(request), desk.ran(request)) == ("denied", [])


def test_the_record_of_a_rejection_is_enough_to_stop_it(desk):
    request = approved(desk)
    desk.answer(desk.ask(request), "Reject")
    mark_approved(desk, request, decided="approve")
    assert (desk.state(request), desk.ran(request)) == ("denied", [])


def test_what_was_withdrawn_is_not_claimed_even_if_it_is_due(desk):
    request = approved(desk)
    desk.call(proposing.cancel, desk.gateway, desk.agent(), request.id)
    by_hand(desk, tables.requests, {"id": request.id}, due_at=0)
    assert desk.write(claiming.claim, request.id, LookedUp()) is None
    assert desk.state(request) == "cancelled"


def test_an_approval_that_was_asked_for_as_a_trial_stays_one(desk):
    desk.config["actions"]["send-reply"]["auto"] = AUTO
    request = desk.start("auto-within-limits").propose()
    desk.mode("shadow")
    desk.work()
    desk.mode("approval-only")
    desk.answer(desk.ask(request))
    assert (desk.state(request), desk.ran(request)) == ("shadowed", [])


def test_a_pause_holds_the_repeat_of_a_doubtful_try(desk):
    desk.world.results, desk.world.deduplicates_for = [Doubtful("no answer")], 3000
    request = approved(desk)
    desk.work()
    desk.write(pauses.pause, "all", "operator:test")
    desk.wait(60)
    assert len(desk.ran(request)) == 1
    desk.write(pauses.resume, "all", "operator:test")
    desk.wait(60)
    assert (desk.state(request), len(desk.ran(request))) == ("succeeded", 2)


def test_a_record_with_no_grant_keeps_nothing_from_expiring(desk):
    request, other = approved(desk), desk.propose()
    by_hand(desk, tables.approval_records, {}, grant_id="none")
    desk.now += 3601
    desk.work()
    assert [desk.stored(each).state for each in (request, other)] == ["expired"] * 2


def test_a_second_sender_leaves_a_running_try_alone(desk):
    request = approved(desk)
    claims = [desk.write(claiming.claim, request.id, LookedUp()) for _ in range(2)]
    assert ([bool(claim) for claim in claims], desk.stored(request).state) == ([True, False], "executing")


@pytest.mark.parametrize("word", ["approve", "reject"])
def test_one_who_has_moved_to_another_tenant_decides_nothing(desk, word):
    desk.config["people"]["bob"]["roles"] = ["support-lead"]
    request = desk.start().propose()
    (grant,) = desk.rows(tables.grants, person="bob")
    desk.config["people"]["bob"]["tenant"] = "rival"
    desk.reload()
    assert desk.write(decisions.decide, grant.id, answers.Answer(word, "reply")).outcome == "not-eligible"
    assert desk.state(request) == "pending"


def test_a_revision_that_nobody_is_asked_about_voids_the_grants_too(desk):
    request = approved(desk)
    new = (request.payload | {"body": "Another text."}, {})
    desk.write(
        lambda tx: proposals.revise(
            tx, lifecycle.find(tx, request.id), new, "agent:helpdesk", looked_up=LookedUp(fault="away")
        )
    )
    assert (desk.state(request), [grant.state for grant in desk.rows(tables.grants)]) == ("manual", ["void"])
