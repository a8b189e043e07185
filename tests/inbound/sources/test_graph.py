"""Against a stand-in."""

import contextlib

import pytest

from inbound.sources.interface import MailboxUnavailable
from tests.support.graph import error
from tests.support.mailboxes import letter
from tests.support.stand_in import StandIn


@pytest.fixture
def reader(graph, connect):
    return connect(read=graph.table()).readers.of("support")


def test_removals_and_read_marks_are_no_new_mail(desk, graph, reader):
    mail = graph.add(letter("one"))
    _, cursor = desk.call(reader.changes, None)
    graph.log += [
        ("inbox", {"id": mail.id, "isRead": True}),
        ("inbox", {"id": mail.id, "@removed": {"reason": "deleted"}}),
    ]
    assert desk.call(reader.changes, cursor)[0] == []


@pytest.mark.parametrize("lost", [error(410, "Gone"), error(400, "syncStateNotFound")])
def test_a_delta_token_that_has_expired_starts_again(desk, graph, reader, lost):
    graph.add(letter("one"))
    (first,), cursor = desk.call(reader.changes, None)
    graph.fail("/delta", lost)
    assert [(entry.id, entry.may_be_old) for entry in desk.call(reader.changes, cursor)[0]] == [(first.id, True)]


@pytest.mark.parametrize("by", ["link", "redirect"])
def test_the_token_goes_to_no_other_server(desk, graph, reader, by):
    with contextlib.closing(StandIn()) as other:
        link, redirect = (200, {"value": [], "@odata.nextLink": other.url}), (302, b"", {"Location": other.url})
        graph.fail("/delta", link if by == "link" else redirect)
        with pytest.raises(MailboxUnavailable, match=r"leads away|302"):
            desk.call(reader.changes, None)
        assert other.calls == []


def test_a_short_retry_after_is_waited_for_and_a_long_one_stops_all_calls(desk, graph, reader):
    graph.fail("/messages", error(429, "TooManyRequests", Retry_After="0.05"))
    assert desk.call(reader.newest, 1) == []
    assert len(graph.calls) == 2
    graph.fail("/messages", error(429, "TooManyRequests", Retry_After="120"))
    for _ in range(2):
        with pytest.raises(MailboxUnavailable, match="429"):
            desk.call(reader.newest, 1)
    assert len(graph.calls) == 3


def test_a_token_that_is_revoked_early_is_renewed_once(desk, graph, sign_in, reader):
    desk.call(reader.newest, 1)
    sign_in.access_tokens.clear()
    assert desk.call(reader.newest, 1) == []
    assert len(sign_in.grants) == 2


@pytest.mark.parametrize("fault", [error(404, "ErrorInvalidUser"), error(500, "Oops"), (200, b"<html>")])
def test_a_fault_is_not_taken_for_a_mail_that_is_gone(desk, graph, reader, fault):
    mail = graph.add(letter("one"))
    graph.fail(mail.id, fault)
    with pytest.raises(MailboxUnavailable):
        desk.call(reader.fetch, mail.id)
