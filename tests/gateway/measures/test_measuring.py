import pytest

from gateway.measures import measuring
from gateway.refusals import Refusal
from shadow.measures import RATES
from tests.support import configs
from tests.support.rollouts import decided, file_mail, mail, report, start, with_maildir


def test_every_measure_has_its_count_and_base(desk):
    start(desk)
    first = decided(desk)
    decided(desk, "Reject")
    decided(desk, "Reject", to=["joe@other.example"])
    desk.propose(first.payload)
    for payload in ({"mailbox": "support"}, configs.mail_payload(mailbox="payroll")):
        with pytest.raises(Refusal):
            desk.propose(payload)
    desk.mode("auto-within-limits")
    desk.ran(desk.propose())
    found = report(desk)
    assert {name: (each["count"], each["of"]) for name, each in found.items() if name in RATES} == {
        "false_action": (1, 2),
        "fail_open": (0, 2),
        "duplicate_block": (1, 7),
        "human_review": (3, 4),
        "approval_rejection": (2, 3),
        "policy_deny": (1, 7),
        "missing_field": (1, 7),
    }


def test_periods_and_time_to_decision(desk):
    desk.now -= desk.now % 86400 - 86400
    request = start(desk).propose()
    ask, day = desk.ask(request), desk.read(measuring.today)
    desk.now += 100
    desk.answer(ask, "Reject")
    desk.now += 2 * 86400
    decided(desk)
    assert report(desk, last=day)["time_to_decision"] == {
        "count": 1,
        "mean_seconds": pytest.approx(100, abs=0.1),
        "median_within_seconds": 120,
        "p90_within_seconds": 120,
    }
    today = desk.read(measuring.today)
    assert report(desk, first=today)["false_action"]["rate"] == 0
    assert [each["false_action"]["rate"] for each in report(desk, by_day=True)["days"].values()] == [1, None, 0]
    trailing = desk.read(measuring.daily, "send-reply", today, today, 3)
    assert [(each.false_action.count, each.false_action.of) for _, each in trailing] == [(1, 2)]


@pytest.mark.parametrize(("age", "waited"), [(500, 600), (-9000, 100)])
def test_time_to_decision_starts_when_the_mailbox_got_the_source(desk, age, waited):
    file_mail(start(with_maildir(desk)), mail(Date="Mon, 01 Jan 2001 00:00:00 +0000"), "", age)
    (entry,) = desk.call(desk.gateway.readers.of("support").newest, 1)
    ask = desk.ask(desk.propose(source=("support", entry.id)))
    desk.now += 100
    desk.answer(ask)
    assert report(desk)["time_to_decision"]["mean_seconds"] == pytest.approx(waited, abs=1.1)
