"""What a count such as "2 wrong of 300" proves about the true rate: exact (Clopper-Pearson) one-sided 95% bounds."""

import math

SIGNIFICANCE = 0.05


def chance_of_at_most(count: int, of: int, rate: float) -> float:
    """The chance of at most `count` events in `of` tries, if each try has one with the chance `rate`."""
    if count < 0 or (rate >= 1 and count < of):
        return 0.0
    if count >= of or rate <= 0:
        return 1.0
    if count > of * rate:
        return 1 - _lower_tail(of - count - 1, of, 1 - rate)
    return _lower_tail(count, of, rate)


def _lower_tail(count: int, of: int, rate: float) -> float:
    """Sums the binomial terms from `count` down. Below the mean they only shrink, so the sum can stop early."""
    log_combinations = math.lgamma(of + 1) - math.lgamma(count + 1) - math.lgamma(of - count + 1)
    term = total = math.exp(log_combinations + count * math.log(rate) + (of - count) * math.log1p(-rate))
    while count > 0 and term > total * 1e-16:
        term *= count * (1 - rate) / ((of - count + 1) * rate)
        total += term
        count -= 1
    return total


def upper95(count: int, of: int) -> float | None:
    """The highest true rate at which so few events still have a 5% chance. It is None if there were no tries."""
    if of == 0:
        return None
    low, high = count / of, 1.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (middle, high) if chance_of_at_most(count, of, middle) > SIGNIFICANCE else (low, middle)
    return high


def shown_below(count: int, of: int, threshold: float) -> bool:
    """Whether the upper bound is under the threshold."""
    return _is_rare(chance_of_at_most(count, of, threshold))


def shown_above(count: int, of: int, threshold: float) -> bool:
    """Whether the lower bound is over the threshold."""
    return _is_rare(1 - chance_of_at_most(count - 1, of, threshold))


def _is_rare(chance: float) -> bool:
    # One wrong of one, at a threshold of 5%, has a chance of exactly 5%. The margin keeps rounding from deciding it.
    return chance < SIGNIFICANCE - 1e-12
