"""The lines of a reply, and what each of them can be."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from inbound.mime.screening import Unreadable
from inbound.replies import lexicon
from inbound.replies.words import has_ink, tidied

MAX_LINES = 20_000
MARK = "[Signoff]"  # Opens the first and the last line of every notice.

_MARKERS = [tidied(marker) for marker in lexicon.entries("layout", "markers")]
_SEPARATOR = rf"(?<!-)-{{2,}}+ ?{lexicon.any_of('layout', 'original')} ?-{{2,}}+"
_RUN_TOGETHER = re.compile("(" + "|".join(map(re.escape, _MARKERS)) + f"|(?i:{_SEPARATOR}))")
_QUOTE_MARKS = re.compile(
    r"(?m)^[ \t\ufeff]{0,3}(?:[A-Z]{1,3}(?=> ))?(?:[>＞][ \t]?)++"
)  # The Bat puts initials first.
_QUOTED = "\x1e"  # White space to every pattern, so that a link can be followed from one quoted line to the next.


class Role(StrEnum):
    ANSWER = "answer"
    NOTICE = "notice"
    QUOTE = "quote"  # It may be our notice, which is not at hand.
    FRAME = "frame"
    STANDING = "standing"
    LEFT_OVER = "left-over"


@dataclass(eq=False)
class Line:
    text: str  # Without its quote marks.
    quoted: bool = False  # Then it decides nothing: an agent wrote part of what is quoted.
    role: Role | None = None
    is_remark: bool = False  # It stands inside the notice or beside the decision, where no standing text does.
    decides: bool = False
    is_blank: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_blank = not has_ink(self.text)

    @property
    def is_open(self) -> bool:
        """Whether it has yet to be accounted for."""
        return self.role is None and not self.is_blank


def lines_of(text: str, scrub: Callable[[str], str]) -> list[Line]:
    """May raise Unreadable."""
    if text.count("\n") + text.count(MARK) + text.count("--") // 8 > MAX_LINES:
        raise Unreadable(f"the text has more than {MAX_LINES} lines")
    lines = []
    for line in scrub(_QUOTE_MARKS.sub(_QUOTED, text.replace(_QUOTED, " "))).split("\n"):
        quoted, line = line.startswith(_QUOTED), line.replace(_QUOTED, "")
        # Samsung runs one line into the next. A line under "|" is an agent's, whatever it looks like.
        if ("--" in line or MARK in line) and not has_bar(line):
            lines += [Line(piece, quoted) for piece in _RUN_TOGETHER.split(line) if piece.strip()]
        else:
            lines.append(Line(line, quoted))
    return lines


def has_bar(text: str) -> bool:
    return text.lstrip(" \t/_").startswith("|")


def is_marker(line: Line) -> bool:
    return MARK in line.text and line.text.lstrip(" *\t\ufeff").startswith(MARK)


def is_first_marker(line: Line) -> bool:
    return tidied(line.text).strip(" *\t") in _MARKERS[::2]


def next_written(lines: Sequence[Line], at: int) -> int:
    while at < len(lines) and lines[at].is_blank:
        at += 1
    return at
