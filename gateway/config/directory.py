"""People and agents."""

from datetime import date
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from gateway.config.values import Address, Closed, Count, Domain, Line, Name, Secret, WebUrl


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError('must be a time zone such as "Asia/Tokyo"') from None
    return name


class Person(Closed):
    name: Line
    email: Address
    tenant: Name = "default"
    roles: list[Name] = []
    mailboxes: list[Name] | None = None  # Without this key, the roles hold for every mailbox of the tenant.
    aliases: list[Address] = []
    signers: list[Domain] = []
    language: Literal["en", "ja", "vi"] = "en"
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    proof: Literal["link", "reply", "passkey"] = "link"  # The weakest proof that can approve.
    substitute: Name | None = None
    away_until: date | None = None

    @property
    def addresses(self) -> list[str]:
        return [self.email, *self.aliases]


class Callback(Closed):
    url: WebUrl
    secret: Secret


class Agent(Closed):
    tenant: Name = "default"
    roles: list[Name] = []
    mailboxes: list[Name] = []
    operator: Name | None = None
    per_minute: Count = 60
    max_open: Count = 100
    callback: Callback | None = None
