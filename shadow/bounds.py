"""Exact (Clopper-Pearson) one-sided 95% bounds on a rate."""

import math

DOUBT = 0.05


def at_most(count: int, of: int, rate: float) -> float:
    """The chance of `count` or fewer in `of` tries."""
    if count < 0 or (rate >= 1 and count < of):
        return 0.0
    if count >= of or rate <= 0:
        return 1.0
    if count > of * rate:
        return 1 - _lower_tail(of - count - 1, of, 1 - rate)
    return _lower_tail(count, of, rate)


def _lower_tail(count: int, of: int, rate: float) -> float:
    """Below the mean the terms only shrink, so a few times sqrt(of) of them are the whole sum."""
    ways = math.lgamma(of + 1) - math.lgamma(count + 1) - math.lgamma(of - count + 1)
    term = total = math.exp(ways + count * math.log(rate) + (of - count) * math.log1p(-rate))
    while count > 0 and term > total * 1e-16:
        term *= count * (1 - rate) / ((of - count + 1) * rate)
        total += term
        count -= 1
    return total


def upper95(count: int, of: int) -> float | None:
    """The highest rate that could plausibly have shown so few. None without data."""
    if of == 0:
        return None
    low, high = count / of, 1.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (middle, high) if at_most(count, of, middle) > DOUBT else (low, middle)
    return high


def shown_below(count: int, of: int, threshold: float) -> bool:
    """Whether the upper bound is under the threshold."""
    return _is_rare(at_most(count, of, threshold))


def shown_above(count: int, of: int, threshold: float) -> bool:
    """Whether the lower bound is over the threshold."""
    return _is_rare(1 - at_most(count - 1, of, threshold))


def _is_rare(chance: float) -> bool:
    # One wrong of one at 5% is exactly on the line, and rounding must not decide it.
    return chance < DOUBT - 1e-12
