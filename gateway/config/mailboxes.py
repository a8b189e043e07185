"""How mail is sent from and read in a mailbox."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from gateway.config.oauth import OAuth
from gateway.config.trust import Trust
from gateway.config.values import (
    Address,
    Closed,
    Domain,
    Duration,
    HostPort,
    Line,
    LocalPath,
    Name,
    Secret,
    WebUrl,
    is_loopback,
    url_with,
)


def _server_only(url: str) -> str:
    parts = urlsplit(url)
    if parts.path.strip("/").upper() not in ("", "INBOX") or parts.query or parts.fragment:
        raise ValueError("must name only the server and its port")
    return url


RemoteId = Annotated[str, Field(pattern=r"^[^\s./][^\s/]{0,253}$")]
_LOGIN = ("user", "password", "oauth", "ca")


class Connection(Closed):
    """One way to a mailbox. `WAYS` gives the keys that each way takes beside its own."""

    WAYS: ClassVar[dict[str, tuple[str, ...]]]

    graph: RemoteId | None = None  # The mailbox's user principal name or id.
    mailera: RemoteId | None = None  # The mailbox's id.
    url: WebUrl | None = None  # Of Graph or Mailera, where it is not the usual one.
    user: Line | None = None
    password: Secret | None = None
    oauth: OAuth | None = None
    key: Secret | None = None
    ca: LocalPath | None = None

    @property
    def way(self) -> str:
        return next(way for way in self.WAYS if way in self.model_fields_set)

    @model_validator(mode="after")
    def _one_whole_way(self) -> Self:
        if len(self.model_fields_set & self.WAYS.keys()) != 1:
            raise ValueError(f"needs exactly one of {', '.join(self.WAYS)}")
        if strays := sorted(self.model_fields_set - {self.way, *self.WAYS[self.way]}):
            raise ValueError(f"{strays[0]} does not go with {self.way}, which takes {', '.join(self.WAYS[self.way])}")
        if self.password and self.oauth:
            raise ValueError("takes password or oauth, not both")
        if self.user and not (self.password or self.oauth):
            raise ValueError("user needs password or oauth")
        if self.way == "imap" and not (self.password or self.oauth):
            raise ValueError("imap needs password or oauth")
        if self.graph and not self.oauth:
            raise ValueError("graph needs oauth")
        if self.mailera and not self.key:
            raise ValueError("mailera needs key")
        return self


class Dkim(Closed):
    selector: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")]
    key: Secret
    domain: Domain | None = None  # Else that of the address.


class MaileraFields(Closed):
    """What the service calls each part of a mail. One with no name cannot be sent."""

    to: Name = "to"
    subject: Name = "subject"
    body: Name = "text"
    cc: Name | None = None
    bcc: Name | None = None
    in_reply_to: Name | None = None


class Send(Connection):
    WAYS = {"smtp": (*_LOGIN, "dkim", "file_sent"), "graph": ("oauth", "url"), "mailera": ("key", "url", "fields")}

    smtp: Annotated[str, url_with("smtp", "smtps"), AfterValidator(_server_only)] | None = None
    dkim: Dkim | None = None
    file_sent: bool | None = None  # Else yes, unless the provider is known to do it.
    fields: MaileraFields | None = None

    @property
    def field_names(self) -> dict[str, str]:
        return (self.fields or MaileraFields()).model_dump(exclude_none=True)

    def cannot_send(self, payload: Mapping[str, object]) -> list[str]:
        """The keys of a mail payload that this way has no place for."""
        return sorted(payload.keys() - {"mailbox", *self.field_names}) if self.mailera else []


class Read(Connection):
    WAYS = {
        "listen": ("certificate", "private_key", "trust"),
        "maildir": ("sent", "drafts", "trust"),
        "imap": (*_LOGIN, "sent", "drafts", "poll", "trust"),
        "graph": ("oauth", "url", "poll", "trust"),
        "mailera": ("key", "url", "poll"),
    }

    listen: HostPort | None = None
    certificate: LocalPath | None = None
    private_key: LocalPath | None = None
    maildir: LocalPath | None = None
    imap: Annotated[str, url_with("imap", "imaps"), AfterValidator(_server_only)] | None = None
    sent: Line | None = None  # Folder names, where the server does not mark them.
    drafts: Line | None = None
    poll: Duration = 5
    trust: Trust | None = None

    @model_validator(mode="after")
    def _trust_fits(self) -> Self:
        if self.trust:
            self.trust.check_source(listens=self.listen is not None)
        return self

    def accounts(self, address: str) -> set[str]:
        """The names by which two entries can be seen to read the same mail."""
        if self.maildir:
            return {str(path.resolve()) for path in (self.maildir, self.maildir / f".{self.sent or 'Sent'}")}
        user = (self.user or self.graph or self.mailera or address).lower()
        host = urlsplit(self.imap or "").hostname
        return {user if "@" in user else f"{user} at {'loopback' if is_loopback(host) else host or self.way}"}


class Approvals(Closed):
    address: Address
    name: Line = "Signoff"
    send: Send
    read: Read | None = None

    @model_validator(mode="after")
    def _whole_mails(self) -> Self:
        if self.send.mailera or (self.read and self.read.mailera):
            raise ValueError("cannot use mailera, which neither gives nor takes a mail with its headers and signature")
        return self


class Mailbox(Closed):
    address: Address
    name: Line | None = None
    tenant: Name = "default"
    send: Send
    read: Read | None = None
    exclusive: bool = False  # Signoff's alone: any other sent mail is a fail-open.

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if self.read and self.read.listen:
            raise ValueError("read.listen is for the approvals mailbox; use maildir, imap, graph or mailera")
        if self.read and self.read.key and self.read.key == self.send.key:
            raise ValueError("read.key and send.key must be two keys, so that what reads cannot send")
        return self


def errors(approvals: Approvals, mailboxes: Mapping[str, Mailbox]) -> Iterator[str]:
    """The approvals mailbox holds every code, in the replies and in its Sent folder."""
    guarded = {approvals.address} | (approvals.read.accounts(approvals.address) if approvals.read else set())
    for name, mailbox in mailboxes.items():
        if mailbox.read and not guarded.isdisjoint(mailbox.read.accounts(mailbox.address)):
            yield f"mailboxes.{name}.read: is the approvals mailbox, which no agent may read"
