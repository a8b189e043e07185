"""When evidence earns autonomy, and when it ends it. A run of judgements is a list, oldest first, True for wrong."""

import bisect
from collections.abc import Sequence

from shadow.bounds import shown_above, shown_below

WINDOWS = (25, 250)
"""The short one notices an agent that breaks, the long one a drift. A long clean past hides neither."""
REVIEWS_WATCHED = 20
_MOST_NEEDED = 10**9


def gone_bad(latest: Sequence[bool], threshold: float) -> tuple[int, int] | None:
    """How many were wrong of how many, if the latest judgements show that the threshold is passed."""
    for size in WINDOWS:
        window = latest[-size:]
        if shown_above(wrong := sum(window), len(window), threshold):
            return wrong, len(window)
    return None


def earns_autonomy(wrong: int, judged: int, latest: Sequence[bool], threshold: float) -> bool:
    return shown_below(wrong, judged, threshold) and not gone_bad(latest, threshold)


def clean_needed(wrong: int, judged: int, latest: Sequence[bool], threshold: float) -> int | None:
    """The fewest further clean decisions that earn autonomy. None if no number would."""
    more = bisect.bisect_left(range(_MOST_NEEDED), True, key=lambda n: shown_below(wrong, judged + n, threshold))
    if more == _MOST_NEEDED:
        return None
    while more < max(WINDOWS) and gone_bad([*latest, *[False] * more], threshold):
        more += 1
    return more


def unwatched(due: Sequence[tuple[float, bool]], last_answer: float | None) -> bool:
    """Whether too little is known of what runs unasked.

    `due` holds the latest reviews whose time is up: when each was drawn, and whether it was answered.
    One forgotten review is no cause, as long as reviewers have answered another since.
    """
    ignored = [drawn_at for drawn_at, answered in due if not answered]
    if not ignored:
        return False
    return last_answer is None or last_answer < max(ignored) or 2 * len(ignored) > len(due)
