"""Decides when an action has earned the right to run unasked, and when it loses that right.

A judgement is a person's word on whether a request was right. `latest` always lists the most recent judgements, oldest
first, with True for a wrong one. `threshold` is the highest share of wrong requests that the action may have.
"""

import bisect
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from shadow.bounds import shown_above, shown_below

WINDOWS = (25, 250)
"""How many of the latest judgements are looked at apart from the rest, so that a long clean past cannot hide them.

The short window catches an agent that suddenly breaks, and the long one catches a slow drift.
"""
REVIEWS_WATCHED = 20
_MOST_NEEDED = 10**9


class Window(NamedTuple):
    wrong: int
    judged: int


def breached_window(latest: Sequence[bool], threshold: float) -> Window | None:
    """The first window that proves the rate to be over the threshold, if there is one."""
    for size in WINDOWS:
        window = latest[-size:]
        if shown_above(wrong := sum(window), len(window), threshold):
            return Window(wrong=wrong, judged=len(window))
    return None


def earns_autonomy(wrong: int, judged: int, latest: Sequence[bool], threshold: float) -> bool:
    """Whether all judgements together prove the rate to be under the threshold, and no window proves otherwise."""
    return shown_below(wrong, judged, threshold) and not breached_window(latest, threshold)


def clean_needed(wrong: int, judged: int, latest: Sequence[bool], threshold: float) -> int | None:
    """How many more requests must be judged right to earn autonomy. It is None if no number would be enough."""
    more = bisect.bisect_left(range(_MOST_NEEDED), True, key=lambda n: shown_below(wrong, judged + n, threshold))
    if more == _MOST_NEEDED:
        return None
    while more < max(WINDOWS) and breached_window([*latest, *repeat(False, more)], threshold):
        more += 1
    return more


def reviews_are_neglected(due: Sequence[tuple[float, bool]], last_answer: float | None) -> bool:
    """Whether reviewers have stopped answering, so that too little is known of what runs unasked.

    `due` holds the latest reviews whose time is up: when each was drawn, and whether it was answered.
    One forgotten review is no cause, as long as reviewers have answered another since.
    """
    ignored = [drawn_at for drawn_at, answered in due if not answered]
    if not ignored:
        return False
    return last_answer is None or last_answer < max(ignored) or 2 * len(ignored) > len(due)
