"""The lines of a reply that its writer may have typed, each as the phrases that it is made of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property

from inbound.replies import lexicon
from inbound.replies.lines import Line, has_bar
from inbound.replies.names import Names
from inbound.replies.scanning import LONGEST_LINE, Phrase, scan
from inbound.replies.words import tidied, words_of

APPROVING = {"anyway", "approve", "consent", "yes"}
REJECTING = {"reject", "no"}
CLOSING = {"courtesy", "object", "name", "pause"}
LEADING_MARKS = " \n\t.,!;:-–—、。*_\"'”」)"
_RUN_ON = re.compile(r"(?<=[a-z.!])(?=[A-Z])")
_CLAUSE_END = re.compile(r"[.!,;] | [-–—] |[。、！]")


class Plainness(IntEnum):
    """Of several lines that open like a decision, the plainest is the answer: a banner may open "Stop!"."""

    ANYWAY = auto()
    ALONE = auto()
    WEAK = auto()  # Alone, but a mere "Yes", "Stop" or "Looks good".
    SET_OFF = auto()  # By punctuation from what follows.
    RUNNING_ON = auto()


@dataclass
class OwnLine:
    """One of the writer's own lines."""

    line: Line
    phrases: list[Phrase]
    is_in_signature: bool  # Below a "-- " line.

    @cached_property
    def roles(self) -> list[str]:
        return [phrase.role for phrase in self.phrases]

    @cached_property
    def lead(self) -> int | None:
        """Which phrase is the decision. In "Looks good, but no" it is not the first that could be."""
        deciding = [at for at, role in enumerate(self.roles) if role in {*APPROVING, *REJECTING, "edit"}]
        return min(deciding, key=lambda at: self.roles[at] == "consent", default=None)

    @property
    def is_known(self) -> bool:
        return "unknown" not in self.roles

    def after(self, at: int) -> str:
        return tidied(self.line.text)[self.phrases[at].end :]


def own_lines(lines: list[Line], names: Names) -> list[OwnLine]:
    own, is_in_signature = [], False
    for at, line in enumerate(lines):
        is_in_signature = opens_signature(lines, at, names) or (is_in_signature and not line.quoted)
        if line.is_open and not line.quoted and not has_bar(line.text):
            own.append(OwnLine(line, scan(line.text, names), is_in_signature))
    first = next((at for at, each in enumerate(own) if not each.is_known), None)
    if first is not None and (pieces := _decision_apart(own[first], names)):
        at = lines.index(own[first].line)
        lines[at : at + 1], own[first : first + 1] = [piece.line for piece in pieces], pieces
    return own


def is_closing(text: str, names: Names) -> bool:
    """Thanks, regards or the writer's name."""
    return CLOSING.issuperset(phrase.role for phrase in scan(text, names))


def opens_signature(lines: Sequence[Line], at: int, names: Names) -> bool:
    """Above a quote, Roundcube draws three dashes in place of the usual two."""
    if (text := lines[at].text.strip()) == "---" and at + 1 < len(lines):
        return [phrase.role for phrase in scan(lines[at + 1].text, names)][:1] == ["name"]
    return text == "--"


def _decision_apart(line: OwnLine, names: Names) -> list[OwnLine]:
    """The line as two, if it holds a decision that would not be found. Otherwise nothing."""

    def cut_at(at: int) -> list[OwnLine]:
        return [OwnLine(Line(piece), scan(piece, names), line.is_in_signature) for piece in (text[:at], text[at:])]

    text = line.line.text[:LONGEST_LINE]
    if text != line.line.text:
        return []
    # Some apps run a signature on to the last typed word: "ApproveAcme Ltd".
    if seam := _RUN_ON.search(text):
        typed, _ = pieces = cut_at(seam.start())
        if typed.lead is not None and typed.is_known and "edit" not in typed.roles:
            return pieces
    # A reason may come first: "Wrong customer. Reject." But "If it is wrong, reject" is a condition.
    for pause in _CLAUSE_END.finditer(text) if not REJECTING.intersection(line.roles) else ():
        reason, last = pieces = cut_at(pause.end())
        if last.is_known and "reject" in last.roles:
            return [] if lexicon.phrases("hedge").among(words_of(tidied(reason.line.text))) else pieces
    return []
