from gateway.reconciler import rounds
from tests.support.rollouts import mode, review, share, start

AUTO = "auto-within-limits"


def test_unanswered_reviews_demote(desk):
    start(desk, AUTO, {"sample": 1}, review_within="1d")
    review(desk, "Approve")
    desk.now += 1
    desk.ran(desk.propose())
    for hours, expected in ((23, AUTO), (2, "approval-only")):
        desk.now += hours * 3600
        desk.call(rounds.demote_where_due, desk.store)
        assert mode(desk) == expected
    assert share(desk, "reviews") == (1, 2)
