from hypothesis import given
from hypothesis import strategies as st

from shadow import gate


@given(st.integers(0, 600), st.lists(st.booleans(), max_size=30), st.sampled_from([0.01, 0.05, 0.3]))
def test_the_number_of_clean_decisions_is_just_enough(clean_past, recent, threshold):
    seen = [False] * clean_past + recent

    def earns(more):
        return gate.earns_autonomy(sum(seen), len(seen) + more, seen + [False] * more, threshold)

    needed = gate.clean_needed(sum(seen), len(seen), seen, threshold)
    assert earns(needed)
    assert needed == 0 or not earns(needed - 1)


def test_no_evidence_meets_a_threshold_of_zero():
    assert gate.clean_needed(0, 10**6, [], 0) is None


def test_a_long_clean_past_hides_no_bad_present():
    seen = [False] * 5000 + [True] * 4
    assert gate.breached_window(seen[:-1], 0.05) is None
    assert gate.breached_window(seen, 0.05) == (4, 25)
    assert not gate.earns_autonomy(4, len(seen), seen, 0.05)


def test_a_slow_drift_is_noticed():
    assert gate.breached_window(([True] + [False] * 9) * 25, 0.05) == (25, 250)


def test_when_too_little_is_known():
    assert not gate.reviews_are_neglected([], None)
    assert gate.reviews_are_neglected([(10, False)], None)
    assert gate.reviews_are_neglected([(10, False), (5, True), (4, True)], last_answer=6)
    assert not gate.reviews_are_neglected([(10, False), (5, True), (4, True)], last_answer=11)
    assert gate.reviews_are_neglected([(10, False), (5, False), (4, True)], last_answer=11)
