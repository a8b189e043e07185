import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadow import bounds


# The upper ends of the two-sided 90% intervals in the usual tables of exact binomial limits.
@pytest.mark.parametrize(
    ("count", "of", "published"),
    [(0, 1, 0.95), (0, 10, 0.259), (1, 10, 0.394), (2, 10, 0.507), (5, 10, 0.778), (9, 10, 0.995), (1, 20, 0.216)],
)
def test_the_bound_matches_published_values(count, of, published):
    assert bounds.upper95(count, of) == pytest.approx(published, abs=0.0005)


@pytest.mark.parametrize(("count", "size"), [(0, 59), (1, 93), (2, 124), (3, 153), (4, 181), (5, 208)])
def test_the_sample_sizes_of_95_95_tolerance_limits(count, size):
    assert bounds.upper95(count, size) < 0.05 < bounds.upper95(count, size - 1)
    assert bounds.shown_below(count, size, 0.05)
    assert not bounds.shown_below(count, size - 1, 0.05)


@given(st.integers(1, 80), st.data())
def test_at_the_bound_the_exact_tail_is_five_percent(of, data):
    count = data.draw(st.integers(0, of - 1))
    rate = Fraction(bounds.upper95(count, of))
    tail = sum(math.comb(of, k) * rate**k * (1 - rate) ** (of - k) for k in range(count + 1))
    assert float(tail) == pytest.approx(0.05, abs=1e-7)


def test_the_ends():
    assert bounds.upper95(0, 0) is None
    assert bounds.upper95(7, 7) == 1
    assert bounds.upper95(50_000, 10**6) == pytest.approx(0.05 + 1.645 * math.sqrt(0.05 * 0.95 / 10**6), abs=3e-6)
    assert not bounds.shown_below(0, 0, 0.05)
    assert not bounds.shown_above(0, 0, 0.05)
    assert not bounds.shown_above(1, 1, 0.05)
    assert bounds.shown_above(2, 2, 0.05)
