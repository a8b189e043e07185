from dataclasses import replace

import pytest

from gateway.authority import proposals
from gateway.content import Source
from gateway.intake import proposing
from gateway.refusals import Conflict
from tests.support.configs import mail_payload, refund_payload

SOURCE = Source("support", "1", "digest", "jane@customer.example", True, ["jane@customer.example"], None, [])


def answering(desk, payload, source=SOURCE):
    return desk.write(proposals.submit, proposals.Proposal(desk.agent(), "send-reply", payload, source=source))[0]


def test_the_same_key_gives_the_earlier_request_and_refuses_another_payload(desk):
    payload = mail_payload()
    first = desk.start().propose(payload, client_key="k")
    assert desk.propose(payload, client_key="k").id == first.id
    assert desk.propose(payload, client_key="another").id != first.id
    with pytest.raises(Conflict):
        desk.propose(client_key="k")


def test_a_keyed_request_that_was_cancelled_is_still_the_answer(desk):
    first = desk.start().propose(client_key="k")
    desk.call(proposing.cancel, desk.gateway, desk.agent(), first.id)
    assert desk.propose(first.payload, client_key="k").state == "cancelled"
    assert desk.propose(first.payload).state == "pending"


def test_decimals_repeat_by_value(desk):
    first = desk.start().propose(refund_payload(order="A", amount="19.10"), "refund")
    assert desk.propose(refund_payload(order="A", amount="19.1"), "refund").id == first.id


@pytest.mark.parametrize("spelling", ["A-1", "a-1", " A-1", "Ａ-1", "A\u200b-1"])
def test_a_resource_has_one_open_request_however_it_is_spelled(desk, spelling):
    desk.start().propose(refund_payload(order="A-1"), "refund")
    with pytest.raises(Conflict):
        desk.propose(refund_payload(order=spelling, amount="1"), "refund")


def test_a_repeat_is_new_after_the_ttl(desk):
    first = desk.start().propose()
    desk.answer(desk.ask(first))
    desk.work()
    assert desk.propose(first.payload).id == first.id
    desk.wait(3601)
    assert desk.propose(first.payload).id != first.id


def test_a_source_is_answered_once(desk):
    payload = mail_payload()
    first = answering(desk.start(), payload)
    assert answering(desk, payload).id == first.id
    with pytest.raises(Conflict):
        answering(desk, mail_payload(), replace(SOURCE, message_id="renumbered"))


def test_a_rejection_blocks_only_an_exact_repeat(desk):
    payload = mail_payload()
    first = answering(desk.start(), payload)
    desk.answer(desk.ask(first), "Reject")
    assert answering(desk, payload).id == first.id
    assert answering(desk, mail_payload()).state == "pending"


def test_once_asked_a_source_is_always_asked(desk):
    desk.config["actions"]["send-reply"]["auto"] = {"reply_only": True}
    first = answering(desk.start("auto-within-limits"), mail_payload(cc=["joe@other.example"]))
    desk.call(proposing.cancel, desk.gateway, desk.agent(), first.id)
    assert answering(desk, mail_payload()).state == "pending"


def test_once_asked_a_revision_cannot_slip_inside_the_limits(desk):
    desk.config["actions"]["send-reply"]["auto"] = {"recipient_domains": ["customer.example"]}
    request = desk.start("auto-within-limits").propose(mail_payload(to=["joe@other.example"]))
    desk.revise(request, to=["jane@customer.example"])
    assert (desk.state(request), desk.ran(request)) == ("pending", [])
