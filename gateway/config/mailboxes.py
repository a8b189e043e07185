"""How mail is sent from and read in a mailbox."""

from typing import Annotated, Self

from pydantic import model_validator

from gateway.config.trust import Trust
from gateway.config.values import Address, Closed, HostPort, Line, LocalPath, Name, Secret, url_with


class Send(Closed):
    smtp: Annotated[str, url_with("smtp", "smtps")]
    user: Line | None = None
    password: Secret | None = None

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError("user and password go together")
        return self


class Read(Closed):
    listen: HostPort | None = None
    certificate: LocalPath | None = None
    private_key: LocalPath | None = None
    maildir: LocalPath | None = None
    trust: Trust | None = None


class Approvals(Closed):
    address: Address
    name: Line = "Signoff"
    send: Send
    read: Read | None = None


class Mailbox(Closed):
    address: Address
    name: Line | None = None
    tenant: Name = "default"
    send: Send
    read: Read | None = None
    exclusive: bool = False  # Signoff's alone: any other sent mail is a fail-open.
