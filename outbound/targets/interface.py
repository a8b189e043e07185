"""What every target does, and the three things that can come of a try."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Order:
    """An approved version, ready to run."""

    request_id: str
    action: str
    version: int
    idempotency_key: str
    destination: str  # The sending address, or the URL.
    payload: dict[str, Any]
    created_at: float  # Of the version; the same in every try.
    files: dict[str, bytes] = field(default_factory=dict)  # Attachments, by hash.
    sender_name: str | None = None
    in_reply_to: str | None = None
    references: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Done:
    reference: str | None = None  # The other side's name for it, such as a Message-ID.
    result: dict[str, Any] = field(default_factory=dict)  # For the requester.
    caveat: str | None = None  # What part of it did not happen.


@dataclass(frozen=True)
class NotDone:
    """It surely did nothing."""

    cause: str
    temporary: bool
    retry_after: float | None = None


@dataclass(frozen=True)
class Doubtful:
    """It may have acted."""

    cause: str
    reference: str | None = None


Result = Done | NotDone | Doubtful


class Target:
    deduplicates_for: float = 0
    """For how many seconds a repeat with the same idempotency key does nothing more."""

    async def run(self, order: Order) -> Result:
        """An exception is taken as Doubtful."""
        raise NotImplementedError

    async def look_up(self, order: Order, reference: str | None) -> Result | None:
        """What became of a doubtful try: Doubtful if that may be known later, None if this target cannot tell."""
        return None
