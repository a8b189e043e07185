from collections import Counter

from shadow.measures import RATES, Measures, percent


def test_no_data_is_never_zero():
    found = Measures.of(Counter()).as_json()
    assert [found[name]["rate"] for name in RATES] == [None] * 7
    assert found["false_action"]["upper95"] is None
    assert found["time_to_decision"]["mean_seconds"] is None
    assert [percent(None), percent(0), percent(1e-6), percent(0.25)] == ["no data", "0.0%", "<0.1%", "25.0%"]


def test_times_come_from_the_buckets():
    tally = {
        "decided_within:60": 5,
        "decided_within:300": 3,
        "decided_within:inf": 2,
        "decided_milliseconds": 9 * 10**6,
    }
    taken = Measures.of(Counter(tally)).time_to_decision
    assert (taken.count, taken.mean) == (10, 900)
    assert [taken.within(share) for share in (0.5, 0.8, 0.9)] == [60, 300, None]
