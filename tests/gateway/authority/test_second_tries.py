"""What a person has seen or refused cannot come back past them under another name."""

from dataclasses import replace

import pytest

from gateway.authority import pauses, proposals
from gateway.content import LookedUp, Source
from gateway.intake import operating, proposing
from gateway.refusals import Conflict
from tests.support.configs import mail_payload

AUTO = {"recipient_domains": ["customer.example"], "sample": 0}
SOURCE = Source("support", "1", "digest", "jane@customer.example", True, ["jane@customer.example"], None, [])
CARD = "The card is 4111 1111 1111 1111."


@pytest.fixture
def auto(desk):
    desk.config["actions"]["send-reply"]["auto"] = AUTO
    return desk.start("auto-within-limits")


def answering(desk, payload, source=SOURCE, **more):
    proposal = proposals.Proposal(desk.agent(), "send-reply", payload, source=source, **more)
    return desk.write(proposals.submit, proposal)[0]


def revised_into_the_limits(desk):
    request = desk.revise(desk.propose(mail_payload(to=["joe@other.example"])), to=["jane@customer.example"])
    assert request.state == "pending"
    return request


@pytest.mark.parametrize(("answer", "state"), [("Reject", "rejected"), ("Hm?", "pending")])
def test_a_revised_payload_proposed_anew_is_a_repeat(auto, answer, state):
    request = revised_into_the_limits(auto)
    auto.answer(auto.ask(request), answer)
    again = auto.propose(request.payload)
    assert (again.id, auto.state(again), auto.world.orders) == (request.id, state, [])


@pytest.mark.parametrize("way", ["cancelled", "new key", "with a source", "as a revision"])
def test_a_payload_that_was_asked_is_asked_however_it_comes_back(auto, way):
    request = revised_into_the_limits(auto)
    if way == "cancelled":
        auto.call(proposing.cancel, auto.gateway, auto.agent(), request.id)
        again = auto.propose(request.payload)
    else:
        auto.answer(auto.ask(request), "Reject")
        again = {
            "new key": lambda: auto.propose(request.payload, client_key="k"),
            "with a source": lambda: answering(auto, request.payload),
            "as a revision": lambda: auto.revise(auto.propose(), **request.payload),
        }[way]()
    assert again.id != request.id
    assert (auto.state(again), auto.world.orders) == ("pending", [])


def test_the_same_words_for_another_source_run_if_nobody_was_asked(auto):
    payload = mail_payload()
    requests = [answering(auto, payload), answering(auto, payload, replace(SOURCE, digest="other"))]
    assert list(map(auto.state, requests)) == ["succeeded"] * 2


def test_a_sign_that_appears_before_the_start_is_shown_and_raises_the_risk(desk):
    desk.config["actions"]["send-reply"] |= {"auto": AUTO, "escalate": {"second-action": "high"}}
    desk.start("auto-within-limits").write(pauses.pause, "all", "operator:test")
    requests = [answering(desk, mail_payload(), client_key=key) for key in "ab"]
    desk.write(pauses.resume, "all", "operator:test")
    assert sorted(map(desk.state, requests)) == ["pending", "succeeded"]
    (ask,) = desk.notices(kind="ask")
    assert "Another request has already run" in ask.text()
    assert "High risk" in ask.text()
    assert "asked again" not in ask.text()


def test_a_version_that_signoff_renews_keeps_its_raised_risk(desk):
    desk.config["actions"]["send-reply"] |= {"escalate": {"burst": "high"}, "ttl": "1d"}
    desk.start().propose()
    desk.now += 25 * 3600
    request = [desk.propose() for _ in range(21)][-1]
    desk.answer(desk.ask(request))
    desk.now += 3 * 3600
    desk.config["mailboxes"]["support"]["address"] = "help@acme.example"
    desk.reload()
    desk.work()
    renewed = desk.call(proposing.get, desk.gateway, desk.agent(), request.id)
    assert (request.risk, renewed.version, renewed.risk) == ("high", 2, "high")


def test_an_escalation_that_the_config_adds_later_bars_the_makers_approval(desk):
    desk.config["agents"]["helpdesk"]["operator"] = "alice"
    request = desk.start().propose(mail_payload(body=CARD))
    desk.answer(desk.ask(request))
    desk.config["actions"]["send-reply"]["escalate"] = {"sensitive-content": "high"}
    desk.reload()
    assert (desk.state(request), desk.ran(request)) == ("manual", [])


def test_the_agents_new_operator_is_a_maker_of_its_revision(desk):
    request = desk.start().propose(action="refund")
    desk.config["agents"]["helpdesk"]["operator"] = "bob"
    desk.reload()
    assert desk.revise(request, amount="20").state == "manual"


def test_a_yes_to_the_alert_about_an_unverified_reply_approves_nothing(desk):
    request = desk.start().propose()
    ask = desk.ask(request)
    assert not desk.deliver(desk.provider.answer(ask, "Reject").replace(b"Reject", b"Reject!", 1), ask.recipients[0])
    desk.answer(desk.ask(request, kind="alert"), "Yes")
    assert (desk.state(request), desk.ran(request)) == ("pending", [])


def test_a_workflows_blank_is_never_asked_and_its_alert_names_the_mend(desk):
    desk.start()
    blank = mail_payload(to=[], body="")
    requester = replace(desk.agent(), id="workflow:replies")
    proposal = proposals.Proposal(
        requester, "send-reply", blank, source=SOURCE, looked_up=LookedUp(fault="the model is away")
    )
    request = desk.write(proposals.submit, proposal)[0]
    alert = desk.ask(request, kind="alert").text()
    assert f"signoff workflows retry {request.id}" in alert
    assert f"{request.id} ask" not in alert
    with pytest.raises(Conflict, match="signoff workflows retry"):
        desk.call(operating.resolve, desk.gateway, request.id, "ask", "operator:test", "why not", None)
    assert desk.notices(request, "ask") == []
