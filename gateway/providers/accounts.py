"""Each `send` and `read` table of the config, with where it stands."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from gateway.config.mailboxes import Approvals, Connection, Mailbox, Read, Send
from gateway.config.root import Config

C = TypeVar("C", bound=Connection, covariant=True)


@dataclass(frozen=True)
class Account(Generic[C]):
    key: str  # In the config, such as mailboxes.support.send.
    address: str
    table: C

    @property
    def user(self) -> str:
        return self.table.user or self.address

    @property
    def is_approvals(self) -> bool:
        return self.key.startswith("approvals.")


def _owner(config: Config, mailbox: str | None) -> tuple[str, Approvals | Mailbox]:
    return ("approvals", config.approvals) if mailbox is None else (f"mailboxes.{mailbox}", config.mailboxes[mailbox])


def sending(config: Config, mailbox: str | None) -> Account[Send]:
    """None is the approvals mailbox."""
    key, owner = _owner(config, mailbox)
    return Account(f"{key}.send", owner.address, owner.send)


def reading(config: Config, mailbox: str | None) -> Account[Read] | None:
    """None unless there is a mailbox to read: a listener is none."""
    key, owner = _owner(config, mailbox)
    return Account(f"{key}.read", owner.address, owner.read) if owner.read and not owner.read.listen else None
