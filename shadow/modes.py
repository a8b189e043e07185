"""The four rollout modes, from least to most autonomy."""

from enum import StrEnum


class Mode(StrEnum):
    SHADOW = "shadow"
    DRAFT_ONLY = "draft-only"
    APPROVAL_ONLY = "approval-only"
    AUTO = "auto-within-limits"


_RANK: dict[Mode, int] = {mode: rank for rank, mode in enumerate(Mode)}


def rank(mode: Mode) -> int:
    """A number that grows with the mode's autonomy."""
    return _RANK[mode]


def lowest(*modes: Mode) -> Mode:
    """The mode with the least autonomy, which is the one that applies when several have a say.

    For example, an approval that was given as a trial stays a trial after the action is promoted.
    """
    return Mode(min(modes, key=rank))


def reaches_world(mode: Mode) -> bool:
    """Whether an approved request really runs in this mode."""
    return rank(mode) >= rank(Mode.APPROVAL_ONLY)
