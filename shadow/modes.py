"""The four rollout modes, from least to most autonomy."""

from enum import StrEnum


class Mode(StrEnum):
    SHADOW = "shadow"
    DRAFT_ONLY = "draft-only"
    APPROVAL_ONLY = "approval-only"
    AUTO = "auto-within-limits"


_RANK: dict[str, int] = {mode: rank for rank, mode in enumerate(Mode)}


def rank(mode: str) -> int:
    return _RANK[mode]


def lowest(*modes: str) -> Mode:
    """What applies when several modes have a say, so that a promotion never releases a trial approval."""
    return Mode(min(modes, key=rank))


def reaches_world(mode: str) -> bool:
    return rank(mode) >= rank(Mode.APPROVAL_ONLY)
