"""The roles of a server. This file imports no library, so that `signoff serve` can ignore SIGHUP before any loads."""

from enum import StrEnum


class Role(StrEnum):
    """A part of the server's work. One process can take all of them, or each can have its own."""

    WEB = "web"
    INBOUND = "inbound"
    SENDER = "sender"


ROLES = tuple(Role)
