"""One line of `signoff doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    mend: str | None = None
