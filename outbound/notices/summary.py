"""What a notice or a page tells its reader. The gateway fills these in; nothing here reads the database."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Reader:
    name: str
    address: str
    language: str
    timezone: str


@dataclass(frozen=True)
class Offer:
    """How this reader can answer."""

    code: str
    link: str | None
    check: str
    takes_replies: bool
    proofs: list[str]  # Those that can approve: reply, link, passkey.
    stands_in_for: str | None
    purpose: str = "ask"  # The grant's.


@dataclass(frozen=True)
class Summary:
    request_id: str
    version: int
    latest_version: int
    hash: str
    content: dict[str, Any]  # tenant, action, target, destination, resource, source, before, payload
    previous: dict[str, Any] | None  # The content of the version before.
    original: dict[str, str] | None  # The source message: name, subject, date and text.
    requester_kind: str
    requester: str
    acts_for: str | None
    edited_by: str | None
    reason: str | None
    description: str | None
    consequences: str | None
    undo: str | None
    undoes: str | None
    risk: str
    quorum: int
    mode: str
    warnings: list[dict[str, str]]  # Escalations, as rule and detail.
    outside_limits: list[dict[str, str]]
    own_domains: list[str]
    page_only: bool
    expires_at: float
    state: str
    detail: str | None
    paused: bool
    answers: list[tuple[str, str, int, float]]  # Name, answer, version and time.
    approved_by: list[str] = field(default_factory=list)  # Those whose approval of this version counts.
    field_descriptions: dict[str, str] = field(default_factory=dict)
    held_by_workflow: bool = False  # For a fault, so that working through the mail again may mend it.

    @property
    def is_current(self) -> bool:
        return self.version == self.latest_version


@dataclass(frozen=True)
class Letter:
    """One mail from the gateway to one person."""

    id: str
    kind: str  # Its X-Signoff-Kind.
    topic: str
    sender_name: str
    sender_address: str
    reader: Reader
    at: float
    facts: dict[str, Any] = field(default_factory=dict)
    summary: Summary | None = None
    offer: Offer | None = None
    can_answer: bool = True  # Whether the offer's grant can still approve.
    thread: str | None = None  # The id of the letter that asked.
    draft: bytes | None = None
