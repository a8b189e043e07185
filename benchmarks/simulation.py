"""How the promotion gate and the demotion treat agents whose true error rate is known. Seeded.

Run: python -m benchmarks.simulation [AGENTS]
"""

import functools
import random
import statistics
import sys
from collections.abc import Iterator

from shadow import bounds, gate

SEED = 1
THRESHOLD = 0.05
RATES = (0.01, 0.03, 0.05, 0.075, 0.10, 0.20)
DECISIONS = 1000
GOOD_RATE, GOOD_REVIEWS = 0.01, 250

# The product's own tests, remembered: the same few thousand questions come up millions of times.
gate.shown_below = functools.cache(bounds.shown_below)
gate.shown_above = functools.cache(bounds.shown_above)


def judgements(lots: random.Random, rate: float, count: int) -> Iterator[bool]:
    return (lots.random() < rate for _ in range(count))


def promotion(lots: random.Random, rate: float) -> tuple[int | None, bool]:
    """When an operator who asks after every decision first succeeds; whether one who asks only at the end does."""
    seen: list[bool] = []
    wrong, first, earned = 0, None, False
    for judged, is_wrong in enumerate(judgements(lots, rate, DECISIONS), 1):
        seen.append(is_wrong)
        wrong += is_wrong
        earned = gate.earns_autonomy(wrong, judged, seen, THRESHOLD)
        first = first or (judged if earned else None)
    return first, earned


def demotion(lots: random.Random, rate: float) -> int | None:
    """How many reviews after a good agent's rate changes it is demoted."""
    seen = list(judgements(lots, GOOD_RATE, GOOD_REVIEWS))
    for reviews, is_wrong in enumerate(judgements(lots, rate, DECISIONS), 1):
        seen.append(is_wrong)
        if gate.breached_window(seen, THRESHOLD):
            return reviews
    return None


def cells(times: list[int | None]) -> list[str]:
    """How often it happened; and among those, the median and the 90th percentile."""
    happened = sorted(time for time in times if time)
    spread = [f"{statistics.median(happened):.0f}", str(happened[len(happened) * 9 // 10])] if happened else ["-", "-"]
    return [f"{len(happened) / len(times):.1%}", *spread]


def table(headings: list[str], rows: list[list[str]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def main(agents: int) -> None:
    lots = random.Random(SEED)
    print(f"{agents} agents at each rate, threshold {THRESHOLD:.0%}, {DECISIONS} decisions, seed {SEED}\n")
    rows = []
    for rate in RATES:
        firsts, at_the_end = zip(*(promotion(lots, rate) for _ in range(agents)), strict=True)
        rows.append([f"{rate * 100:g}%", *cells(list(firsts)), f"{sum(at_the_end) / agents:.1%}"])
    table(["true error rate", "promoted", "median decisions", "90th percentile", "promoted if asked only once"], rows)
    rows = [[f"{rate * 100:g}%", *cells([demotion(lots, rate) for _ in range(agents)])] for rate in RATES]
    table(["error rate becomes", "demoted", "median reviews", "90th percentile"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
