"""A stored judgement: the word on whether one request was right."""

from dataclasses import dataclass
from enum import StrEnum

from gateway.content import Payload
from gateway.store.records import Limits, Record


class JudgementKind(StrEnum):
    """How a judgement came about. Databases hold these values, so none may be changed."""

    ASKED = "asked"  # An approver answered before the request ran.
    REVIEW = "review"  # The request ran unasked, and was drawn by lot for review.
    REPORTED = "reported"  # An operator said what people really did in a silent trial.
    SENT = "sent"  # A silent trial was compared with a person's own mail in the Sent folder.
    COMPLAINT = "complaint"  # Someone objected unprompted. Only wrong requests draw that, so it is no fair sample.


@dataclass
class Judgement(Record):
    table = "judgements"

    request_id: str
    version: int
    tenant: str
    action: str
    kind: JudgementKind
    would_run: bool  # Whether the version was inside the limits for running unasked.
    wrong: bool
    judge: str  # A person, an operator, or Signoff itself.
    at: float
    limits: Limits | None
    note: str | None
    instead: Payload | None  # The fields that the person filled otherwise.

    @property
    def is_sample(self) -> bool:
        """Whether it counts in the false-action rate."""
        return self.would_run and self.kind != JudgementKind.COMPLAINT
