"""The rollout measures, from counts by name."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

from shadow.bounds import upper95

RATES = (
    "false_action",
    "fail_open",
    "duplicate_block",
    "human_review",
    "approval_rejection",
    "policy_deny",
    "missing_field",
)
_BUCKET = "decided_within:"


@dataclass(frozen=True)
class Measure:
    count: int
    of: int

    @property
    def rate(self) -> float | None:
        return self.count / self.of if self.of else None

    @property
    def upper95(self) -> float | None:
        return upper95(self.count, self.of)

    def as_json(self) -> dict[str, Any]:
        return {"count": self.count, "of": self.of, "rate": self.rate}


@dataclass(frozen=True)
class DecisionTime:
    seconds: float  # Of all decisions together.
    buckets: dict[float, int]  # How many took at most so many seconds, and longer than the bucket before.

    @property
    def count(self) -> int:
        return sum(self.buckets.values())

    @property
    def mean(self) -> float | None:
        return self.seconds / self.count if self.count else None

    def within(self, share: float) -> float | None:
        """The first bucket's bound that this share of decisions met. None without data, or past the last bound."""
        bounds = sorted(self.buckets)
        for bound, reached in zip(bounds, itertools.accumulate(self.buckets[each] for each in bounds), strict=True):
            if reached and reached >= share * self.count:
                return bound if math.isfinite(bound) else None
        return None

    def as_json(self) -> dict[str, Any]:
        quantiles = {"median_within_seconds": self.within(0.5), "p90_within_seconds": self.within(0.9)}
        return {"count": self.count, "mean_seconds": self.mean} | quantiles


@dataclass(frozen=True)
class Measures:
    false_action: Measure
    fail_open: Measure
    duplicate_block: Measure
    human_review: Measure
    approval_rejection: Measure
    policy_deny: Measure
    missing_field: Measure
    time_to_decision: DecisionTime
    complaints: int
    reviews: Measure  # Answered, of those drawn.

    @classmethod
    def of(cls, tally: Counter[str]) -> Self:
        def share(count: int, of: int) -> Measure:
            # A period can hold an event and not the one that it is a share of, such as yesterday's send.
            return Measure(count, max(count, of))

        buckets = {float(name.removeprefix(_BUCKET)): n for name, n in tally.items() if name.startswith(_BUCKET)}
        return cls(
            false_action=share(tally["false_action"] - tally["false_action_withdrawn"], tally["sampled"]),
            fail_open=share(tally["fail_open"], tally["reached"]),
            duplicate_block=share(tally["duplicate"], tally["proposed"]),
            human_review=share(tally["asked"], tally["accepted"]),
            approval_rejection=share(tally["rejected"], tally["decided"]),
            policy_deny=share(tally["denied"], tally["proposed"]),
            missing_field=share(tally["missing"], tally["proposed"]),
            time_to_decision=DecisionTime(tally["decided_milliseconds"] / 1000, buckets),
            complaints=tally["complaint"],
            reviews=share(tally["reviewed"], tally["drawn"]),
        )

    @property
    def rates(self) -> dict[str, Measure]:
        return {name: getattr(self, name) for name in RATES}

    def as_json(self) -> dict[str, Any]:
        found = {name: measure.as_json() for name, measure in self.rates.items()}
        found["false_action"]["upper95"] = self.false_action.upper95
        found |= {"time_to_decision": self.time_to_decision.as_json(), "reviews_answered": self.reviews.as_json()}
        return found | {"complaints": self.complaints}


def percent(rate: float | None) -> str:
    """No data is never 0%, and neither is a rate that is merely small."""
    if rate is None:
        return "no data"
    return "<0.1%" if 0 < rate < 0.001 else f"{rate:.1%}"
