"""What one check of `signoff doctor` has found."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"  # The check could not be made, or found something lax. The command still succeeds.
    FAILED = "failed"


@dataclass(frozen=True)
class Diagnosis:
    check: str  # A key in the config, or a name such as SPF.
    status: Status
    detail: str
    mend: str | None = None  # What the operator should do.


def ok(check: str, detail: str) -> Diagnosis:
    return Diagnosis(check=check, status=Status.OK, detail=detail)


def warning(check: str, detail: str, mend: str | None = None) -> Diagnosis:
    return Diagnosis(check=check, status=Status.WARNING, detail=detail, mend=mend)


def failed(check: str, detail: str, mend: str) -> Diagnosis:
    return Diagnosis(check=check, status=Status.FAILED, detail=detail, mend=mend)
