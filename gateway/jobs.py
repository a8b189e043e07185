"""Background work, as each part of the gateway declares it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from gateway.core import Gateway

Role = Literal["web", "inbound", "sender"]
ROLES: tuple[Role, ...] = ("web", "inbound", "sender")


@dataclass(frozen=True)
class Job:
    """`run` is called at the start, and again `pause` seconds after each return or failure.

    It may be cancelled when the gateway stops or reloads its config, and several processes may run it at once.
    """

    name: str
    role: Role
    pause: float
    run: Callable[[Gateway], Awaitable[object]]
