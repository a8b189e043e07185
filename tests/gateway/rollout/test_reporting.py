import contextlib
import copy
import re
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from gateway.authority import pauses
from gateway.loading.files import parse
from gateway.measures import measuring
from gateway.refusals import Refusal
from gateway.rollout import metrics, reporting
from shadow.measures import RATES
from tests.support import configs
from tests.support.programs import program
from tests.support.rollouts import decided, file_mail, mail, start, with_maildir


def report(desk, first=None, last=None, *more):
    return desk.read(reporting.report, ["send-reply"], first, last, *more)["actions"]["send-reply"]


def test_every_measure_has_its_count_and_base(desk):
    start(desk)
    first = decided(desk)
    decided(desk, "Reject"), decided(desk, "Reject", to=["joe@other.example"])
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
    assert report(desk, None, day)["time_to_decision"] == {
        "count": 1,
        "mean_seconds": pytest.approx(100, abs=0.1),
        "median_within_seconds": 120,
        "p90_within_seconds": 120,
    }
    today = desk.read(measuring.today)
    assert report(desk, today)["false_action"]["rate"] == 0
    assert [each["false_action"]["rate"] for each in report(desk, None, None, True)["days"].values()] == [1, None, 0]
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


@pytest.mark.parametrize(
    ("auto", "unasked", "refused"),
    [
        ({"recipient_domains": ["customer.example"]}, 2, (0, 1)),
        ({"recipient_domains": ["customer.example", "other.example"]}, 4, (1, 3)),
        ({"recipient_domains": ["customer.example", "other.example"], "per_hour": 2}, 3, (1, 2)),
    ],
)
def test_what_if(desk, auto, unasked, refused):
    start(desk, "shadow")
    decided(desk), decided(desk, "Reject", to=["joe@other.example"]), decided(desk, to=["joe@other.example"])
    desk.now += 3601
    desk.propose()
    other = copy.deepcopy(desk.config)
    other["actions"]["send-reply"]["auto"] = auto
    found = report(desk, None, None, False, parse(other, desk.folder))["what_if"]
    assert (found["unasked_as_it_was"]["count"], found["unasked"]["count"], found["unasked"]["of"]) == (2, unasked, 4)
    assert (found["refused"]["count"], found["refused"]["of"]) == refused


def scrape(collector):
    families = text_string_to_metric_families(generate_latest(collector).decode())
    samples = (sample for family in families for sample in family.samples)
    return {(each.name, *(each.labels[key] for key in sorted(each.labels))): each.value for each in samples}


def test_metrics_start_at_zero_and_follow_the_database(desk):
    collector, own = metrics.Metrics(start(desk).gateway), ("send-reply", "default")
    found = scrape(collector)
    assert found["signoff_fail_open_total", *own] == found["signoff_false_actions_total", *own] == 0
    assert ("signoff_false_action_upper95", *own) not in found
    for days in range(1, 4):
        decided(desk, "Reject")
        assert scrape(collector)["signoff_false_actions_total", *own] == days
        desk.now += 86400
    desk.propose()
    desk.write(pauses.pause, "action:refund", "operator:test")
    desk.gateway.refusals.add("mail.refused", "anonymous", "unknown-code")
    found = scrape(collector)
    assert found["signoff_false_actions_total", *own] == found["signoff_decision_seconds_count", *own] == 3
    assert found["signoff_open_requests", "send-reply", "pending", "default"] == 1
    assert found["signoff_mode", "send-reply", "approval-only", "default"] == 1
    assert found["signoff_paused", "action:refund"] == found[("signoff_queued_notices",)] == 1
    assert found["signoff_refusals_total", "mail.refused", "unknown-code"] == 1


def test_a_lost_database_is_a_metric_and_no_zero(desk, monkeypatch):
    @contextlib.contextmanager
    def lost():
        raise sa.exc.OperationalError("", None, OSError())
        yield

    collector = metrics.Metrics(start(desk).gateway)
    with monkeypatch.context() as patch:
        patch.setattr(desk.store, "reading", lost)
        assert scrape(collector) == {("signoff_database_up",): 0}


def test_the_alert_rules_pass_promtool_and_name_real_metrics(desk):
    deploy = Path(__file__).parents[3] / "deploy"
    for words in (("check", "rules", "alerts.yml"), ("test", "rules", "alerts.test.yml")):
        done = subprocess.run([program("promtool"), *words], cwd=deploy, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    start(desk).gateway.refusals.add("mail.refused", "anonymous", "unknown-code")
    served = {key[0] for key in scrape(metrics.Metrics(desk.gateway))}
    assert set(re.findall(r"signoff_\w+", (deploy / "alerts.yml").read_text())) <= served
