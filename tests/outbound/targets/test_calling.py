"""What an HTTP status leads to. The receiver and the providers are stand-ins on loopback."""

import contextlib

import httpx
import pytest

from outbound.targets.calling import Meaning, Peer, meaning_of, retry_after
from outbound.targets.interface import Doubtful
from tests.support.configs import refund_action
from tests.support.mailboxes import order
from tests.support.receiver import Receiver


def statuses(meaning, peer):
    return {status for status in range(100, 600) if meaning_of(status, peer) == meaning}


@pytest.mark.parametrize(
    ("peer", "later", "refused"),
    [
        (Peer.RECEIVER, {408, 425, 429}, {301, 307, 308, *range(400, 500)}),
        (Peer.PROVIDER, {401, 403, 408, 425, 429}, set(range(400, 500)) - {409}),
    ],
)
def test_every_status_means_what_the_docs_say(peer, later, refused):
    assert statuses(Meaning.ACTED, peer) == set(range(200, 300))
    assert statuses(Meaning.TRY_LATER, peer) == later
    assert statuses(Meaning.REFUSED, peer) == refused - later


@pytest.mark.parametrize(
    ("header", "seconds"), [("90", 90), ("0.5", 0.5), ("9" * 400, 999_999), ("-1", None), ("nan", None), ("", None)]
)
def test_retry_after_is_a_finite_number_of_seconds(header, seconds):
    assert retry_after(httpx.Response(429, headers={"Retry-After": header})) == seconds


@pytest.mark.parametrize(("provider", "path"), [("graph", "/sendMail"), ("mailera_api", "/send")])
def test_a_providers_409_leaves_doubt(request, desk, connect, provider, path):
    server = request.getfixturevalue(provider)
    server.fail(path, (409, {}))
    result = desk.call(connect(send=server.table()).targets.target("send-reply", "support").run, order())
    assert isinstance(result, Doubtful)
    assert "409" in result.cause


@pytest.fixture
def receiver():
    with contextlib.closing(Receiver()) as server:
        yield server


@pytest.mark.parametrize(("answers", "state"), [([409], "failed"), ([500, 409], "unknown")])
def test_a_webhooks_409_is_a_refusal_that_settles_no_earlier_doubt(desk, connect, receiver, answers, state):
    desk.config["actions"]["refund"] = refund_action(url=receiver.url, risk="medium", quorum=1, idempotent=True)
    receiver.statuses = list(answers)
    connect().targets.send_notice = desk.world.send_notice
    request = desk.propose(action="refund")
    desk.answer(desk.ask(request, "bob"))
    desk.work()
    for _ in range(2):
        desk.wait(5)
    assert (desk.state(request), len(receiver.posts)) == (state, len(answers))


@pytest.mark.parametrize(("status", "posts"), [(409, 1), (429, 2)])
def test_a_callbacks_409_is_a_lasting_refusal(desk, receiver, status, posts):
    desk.config["agents"]["helpdesk"]["callback"] = {"url": receiver.url, "secret": "env:WEBHOOK_SECRET"}
    receiver.statuses = [status]
    desk.start().propose()
    desk.work()
    desk.wait(5)
    assert len(receiver.posts) == posts
