from gateway.intake import browsing
from gateway.store.vocabulary import State


def test_a_request_is_listed_as_expired_from_its_deadline_on(desk):
    written = desk.start().propose()
    desk.wait(3601)
    lapsed = desk.propose()
    desk.now += 3601
    waiting = desk.propose()

    def listed(most, *states):
        return [request.id for request in desk.read(browsing.newest, most, list(states))]

    assert listed(9, State.EXPIRED) == [lapsed.id, written.id]
    assert listed(9, State.PENDING) == [waiting.id]
    assert listed(2, State.EXPIRED, State.PENDING) == listed(2) == [waiting.id, lapsed.id]
