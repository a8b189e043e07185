"""Reading a mailbox, whatever keeps it. Nothing is marked read, moved or deleted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

Folder = Literal["inbox", "sent", "junk"]


class MailboxUnavailable(Exception):
    """It may work later. The text says why not now, and holds no secret."""


class TooLarge(Exception):
    """The mail is past the size limit, and was not downloaded."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"the mail is larger than {limit / 2**20:g} MB")


@dataclass(frozen=True)
class Entry:
    id: str  # Opaque, and never another mail's.
    received_at: float  # 0 if the mailbox does not say.
    again: bool = False  # It may have been in the folder before the cursor, under this id or another.


class Reader(ABC):
    async def has(self, folder: Folder) -> bool:
        """Whether mail that lands in this folder can be seen."""
        return True

    @abstractmethod
    async def newest(self, most: int, folder: Folder = "inbox") -> list[Entry]:
        """Newest first."""

    @abstractmethod
    async def fetch(self, message_id: str, folder: Folder = "inbox") -> bytes | None:
        """The raw mail, or None if the folder has no such mail. The id may come from an agent. May raise TooLarge."""

    @abstractmethod
    async def received_at(self, message_id: str) -> float:
        """When a mail that `fetch` gave reached the inbox, by the mailbox's clock and never by its Date. Or 0."""

    @abstractmethod
    async def changes(self, cursor: str | None, folder: Folder = "inbox") -> tuple[list[Entry], str]:
        """Mail that came after `cursor` (all of it for None), oldest first, and the next cursor.

        A mail may be given again, and is never skipped. A cursor that no longer holds gives all of it again.
        """

    @abstractmethod
    async def wait(self, seconds: float, cursor: str | None = None) -> None:
        """Returns when the inbox may have mail newer than `cursor` (or than now), and after `seconds` at the latest."""

    async def aclose(self) -> None:  # noqa: B027
        """Ends its connections."""
