"""The rows that decisions are made on, with types. Each mirrors the table that it names, column for column."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, Self


class State(StrEnum):
    PENDING = "pending"
    MANUAL = "manual"
    APPROVED = "approved"
    EXECUTING = "executing"
    SUCCEEDED = "succeeded"
    DRAFTED = "drafted"
    SHADOWED = "shadowed"
    FAILED = "failed"
    UNKNOWN = "unknown"
    REJECTED = "rejected"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


NOT_STARTED = (State.PENDING, State.MANUAL, State.APPROVED)


class Record:
    table: ClassVar[str]

    @classmethod
    def of(cls, row: Iterable[Any]) -> Self:
        return cls(*row)


@dataclass
class Request(Record):
    table = "requests"

    id: str
    tenant: str
    action: str
    requester: str  # agent:NAME, workflow:NAME or operator:NAME
    state: str
    version: int
    lane: str  # Requests in one lane share a target; a slow lane holds up no other.
    idempotency_key: str
    fingerprint: str  # Of the first proposal; finds repeats.
    created_at: float
    updated_at: float
    asked: bool = False
    tries: int = 0
    client_key: str | None = None
    source_key: str | None = None
    resource_key: str | None = None
    undoes: str | None = None
    detail: str | None = None  # Why it is in this state.
    result: dict[str, Any] | None = None
    decided: str | None = None  # People's last word: approve, reject or edit.
    open_until: float | None = None  # The deadline, until execution starts.
    due_at: float | None = None  # When the sender looks next; while executing, the end of its lease.
    doubt_since: float | None = None  # The start of the first try that may have acted.

    def state_at(self, now: float) -> str:
        """Expiry holds from the deadline on, whether or not a timer has written it down."""
        lapsed = self.open_until is not None and self.open_until <= now
        return State.EXPIRED if lapsed and self.state in NOT_STARTED else self.state


@dataclass
class Version(Record):
    table = "versions"

    request_id: str
    number: int
    hash: str
    content: dict[str, Any]  # All that `hash` covers: see gateway.policy.content.
    author: str  # The requester, person:NAME for an edit, or signoff.
    makers: list[str]
    verdict: str
    reasons: list[dict[str, str]]
    would_run: bool
    risk: str
    mode: str
    page_only: bool
    created_at: float
    expires_at: float
    limits: dict[str, Any] | None  # The `auto` limits that it was judged under.
    reason: str | None  # The requester's own words.
    signature: str = ""

    @property
    def payload(self) -> dict[str, Any]:
        payload: dict[str, Any] = self.content["payload"]
        return payload

    @property
    def mailbox(self) -> str | None:
        return self.payload["mailbox"] if self.content["target"] == "mail" else None

    def signed_facts(self) -> list[object]:
        verdict = [self.verdict, self.would_run, self.risk, self.mode, self.page_only, self.makers]
        return [self.request_id, self.number, self.hash, self.expires_at, *verdict]


@dataclass
class Grant(Record):
    table = "grants"

    id: str
    purpose: str  # ask, review, or one that has no request, such as enrol
    request_id: str | None
    version: int | None
    hash: str
    person: str
    address: str
    seat: str  # Whose authority is used: the person's own, or that of the one they stand in for.
    mode: str  # The mode that the person was told.
    expires_at: float
    code_digest: str = ""
    state: str = "live"  # live, spent or void
    wrong_checks: int = 0
    link_ended: str | None = None  # wrong-checks, copied or leaked; the code still works.

    def is_live_at(self, now: float) -> bool:
        return self.state == "live" and self.expires_at > now


@dataclass
class ApprovalRecord(Record):
    table = "approval_records"

    id: str
    request_id: str
    version: int
    hash: str
    grant_id: str
    person: str
    seat: str
    answer: str  # approve, reject, edit, or withdraw, which takes an approval back
    proof: str  # link, reply or passkey
    mode: str
    at: float
    facts: dict[str, Any]  # What authentication found, with the key record.
    evidence: bytes | None  # The raw mail or the passkey assertion, sealed.
    signature: str = ""
    follows: str = ""  # For a withdrawal, the approval's id. For an answer after one, the withdrawal's.

    def signed_facts(self) -> list[object]:
        subject = [self.request_id, self.version, self.hash, self.grant_id]
        facts = [self.id, *subject, self.person, self.seat, self.answer, self.proof, self.mode, self.at]
        return [*facts, self.follows] if self.follows else facts


def not_taken_back(records: Collection[ApprovalRecord]) -> list[ApprovalRecord]:
    """A request's records, less each withdrawal and the approval that it names."""
    withdrawn = {record.follows for record in records if record.answer == "withdraw"}
    return [record for record in records if record.answer != "withdraw" and record.id not in withdrawn]


@dataclass
class Notice(Record):
    table = "notices"

    id: str
    kind: str  # An X-Signoff-Kind, or callback.
    topic: str  # Which text it carries.
    recipient: str  # A person's name; an agent's for a callback.
    lane: str  # mail, receipts, or an agent's callback.
    request_id: str | None
    version: int | None
    grant_id: str | None
    facts: dict[str, Any]
    created_at: float
    state: str = "queued"  # queued, sent, dropped or failed
    tries: int = 0
    due_at: float | None = None
    fingerprint: bytes | None = None  # Of the text as sent, sealed; tells our words from the writer's in a quote.
