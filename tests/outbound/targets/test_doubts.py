"""From an approval to its end, through the sender, when a provider leaves doubt. The providers are stand-ins."""

import pytest

from outbound.targets.interface import Doubtful, NotDone
from tests.support.mailboxes import order
from tests.support.stand_in import HANG_UP


@pytest.fixture
def approve(desk, connect):
    def approve(table):
        targets = connect(send=table).targets
        targets.send_notice = desk.world.send_notice
        request = desk.propose()
        assert desk.answer(desk.ask(request))
        return request

    return approve


@pytest.mark.parametrize(("acted", "state"), [(True, "succeeded"), (False, "unknown")])
def test_graph_is_asked_and_never_sent_to_again(desk, graph, approve, acted, state):
    graph.fail("/sendMail", (504, {}), acted)
    request = approve(graph.table())
    assert desk.state(request) == "unknown"
    for seconds in (5, 4000):
        desk.wait(seconds)
    assert desk.state(request) == state
    assert [call.method for call in graph.calls].count("POST") == 1


def test_only_graph_s_202_means_sent(desk, graph, connect):
    graph.fail("/sendMail", (200, {}))
    assert isinstance(desk.call(connect(send=graph.table()).targets.target("", "support").run, order()), Doubtful)


def test_a_throttled_send_waits_for_as_long_as_it_is_told(desk, graph, approve):
    graph.fail("/sendMail", (429, {}, {"Retry-After": "90"}))
    request = approve(graph.table())
    assert desk.state(request) == "approved"
    assert desk.stored(request).due_at == pytest.approx(desk.now + 90)


@pytest.mark.parametrize(("wait", "state", "posts"), [(5, "succeeded", 2), (24 * 3600, "unknown", 1)])
def test_mailera_gets_the_same_key_again_but_not_after_a_day(desk, mailera_api, approve, wait, state, posts):
    desk.config["actions"]["send-reply"]["ttl"] = "3d"
    mailera_api.fail("/send", HANG_UP, after_acting=True)
    request = approve(mailera_api.table())
    assert desk.state(request) == "unknown"
    desk.wait(wait)
    assert desk.state(request) == state
    assert [call.headers["Idempotency-Key"] for call in mailera_api.calls] == [
        desk.stored(request).idempotency_key
    ] * posts


@pytest.mark.parametrize(("later", "state"), [("sent", "succeeded"), ("failed", "failed"), ("new-word", "unknown")])
def test_mailera_s_own_doubt_is_looked_up(desk, mailera_api, approve, later, state):
    mailera_api.state = "unknown"
    request = approve(mailera_api.table())
    assert desk.state(request) == "unknown"
    mailera_api.state = later
    desk.wait(5)
    assert desk.state(request) == state
    assert [call.method for call in mailera_api.calls] == ["POST", "GET"]


def test_mailera_sends_the_configured_fields_and_refuses_what_has_none(desk, mailera_api, connect):
    gateway = connect(send=mailera_api.table(body="plain", cc="copy", in_reply_to="parent"))
    target = gateway.targets.target("send-reply", "support")
    desk.call(target.run, order(thread=["<a@x>"], subject="S", body="B", cc=["c@x.example"]))
    more = order({"a.pdf": b"x"}, bcc=["b@x.example"])
    assert desk.call(target.run, more) == NotDone("this Mailera mailbox cannot send attachments or bcc", False)
    assert gateway.config.mailboxes["support"].send.cannot_send(more.payload) == ["attachments", "bcc"]
    assert list(mailera_api.sends.values()) == [
        {"to": ["jane@customer.example"], "copy": ["c@x.example"], "subject": "S", "plain": "B", "parent": "<a@x>"}
    ]
