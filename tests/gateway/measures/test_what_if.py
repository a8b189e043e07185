import copy

import pytest

from gateway.loading.files import parse
from tests.support.rollouts import decided, report, start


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
    decided(desk)
    decided(desk, "Reject", to=["joe@other.example"])
    decided(desk, to=["joe@other.example"])
    desk.now += 3601
    desk.propose()
    other = copy.deepcopy(desk.config)
    other["actions"]["send-reply"]["auto"] = auto
    found = report(desk, other=parse(other, desk.folder))["what_if"]
    assert (found["unasked_as_it_was"]["count"], found["unasked"]["count"], found["unasked"]["of"]) == (2, unasked, 4)
    assert (found["refused"]["count"], found["refused"]["of"]) == refused
