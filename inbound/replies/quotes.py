"""Tells the writer's own lines from the quote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from inbound.mime.screening import Unreadable
from inbound.replies import introductions, lexicon
from inbound.replies.introductions import Line, after_banner, after_introduction, next_written
from inbound.replies.words import has_ink, letters, tidied

MAX_LINES = 20_000
MARK = "[Signoff]"  # Opens the first and the last line of every notice.

_MARKERS = [tidied(marker) for marker in lexicon.entries("layout", "markers")]
_FIRST_LINES = set(_MARKERS[::2])
_GLUED = re.compile("(" + "|".join(map(re.escape, _MARKERS)) + f"|(?i:{introductions.SEPARATOR.pattern}))")
_QUOTE_MARKS = re.compile(r"[ \t\ufeff]{0,3}(?:[>＞][ \t]?)++")
_WRAP_COLUMN = 60


@dataclass
class Layout:
    own: list[str] = field(default_factory=list)  # Above, between and below the quoted lines.
    quote: list[str] = field(default_factory=list)  # Less its introduction.
    strays: list[str] = field(default_factory=list)  # Unmarked lines of the quote that wrapping may have made.
    is_forward: bool = False
    wraps: bool = True  # Whether an app may have broken its lines.


def is_marker(text: str) -> bool:
    return MARK in text[:12] and text.lstrip(" *\t\ufeff").startswith(MARK)


def is_last_line(text: str) -> bool:
    return is_marker(text) and tidied(text).strip(" *\t") not in _FIRST_LINES


def _lines(text: str) -> list[Line]:
    if text.count("\n") + text.count(MARK) + text.count("--") // 8 > MAX_LINES:
        raise Unreadable(f"the text has more than {MAX_LINES} lines")
    lines = []
    for line in text.split("\n"):
        marks = _QUOTE_MARKS.match(line)
        line = line[marks.end() :] if marks else line
        # Samsung runs one line into the next. A line under "|" is an agent's, whatever it looks like.
        if ("--" in line or MARK in line) and not line.lstrip().startswith("|"):
            lines += [Line(piece, bool(marks)) for piece in _GLUED.split(line) if piece.strip()]
        else:
            lines.append(Line(line, bool(marks)))
    return lines


def _past_preliminaries(lines: Sequence[Line], at: int) -> int:
    """Past any introductions and banners that stand here."""
    while (start := next_written(lines, at)) < len(lines) and not is_marker(lines[start].text):
        if (end := max(after_introduction(lines, start), after_banner(lines, start))) == start:
            break
        at = end
    return start


def layout_of(text: str, wraps: bool = True) -> Layout:
    """`wraps` is false for text made from HTML, whose lines no app has broken. May raise Unreadable."""
    lines, found = _lines(text), Layout(wraps=wraps)
    first = next_written(lines, 0)
    at = after_banner(lines, first) if first < len(lines) and not lines[first].quoted else first
    while at < len(lines):
        line = lines[at]
        if not line.quoted and not has_ink(line.text):
            found.own.append("")
            at += 1
        elif not found.quote and introductions.opens_forward(line):
            found.is_forward = True
            break
        elif line.quoted and found.quote:
            found.quote.append(line.text)
            at = _past_strays(lines, at + 1, found) if wraps else at + 1
        elif line.quoted or is_marker(line.text) or after_introduction(lines, at) > at:
            at = _into_quote(lines, at, found)
        else:
            found.own.append(line.text)
            at += 1
    return found


def _into_quote(lines: Sequence[Line], start: int, found: Layout) -> int:
    at = _past_preliminaries(lines, start)
    if at == len(lines):
        return at
    if not found.quote and introductions.opens_forward(lines[at]):
        return at
    if lines[at].quoted:
        found.quote.append(lines[at].text)
        return at + 1
    if lines[at - 1].quoted and lines[start].quoted:
        return at
    # Nothing marks the quoted lines, so only the notice's own last line can end the quote.
    end = next((end for end in range(len(lines), at + 1, -1) if is_last_line(lines[end - 1].text)), len(lines))
    found.quote += [line.text for line in lines[at:end]]
    return end


def _past_strays(lines: Sequence[Line], start: int, found: Layout) -> int:
    """Some apps wrap a quoted line and mark only its first piece. The other pieces must not pass for own words."""
    end = start
    while end < len(lines) and not lines[end].quoted and has_ink(lines[end].text):
        end += 1
    if end == start or is_marker(lines[start - 1].text):
        return start
    if len(lines[start - 1].text) + len(lines[start].text.split()[0]) < _WRAP_COLUMN:
        return start
    if end == len(lines) or not lines[end].quoted:
        return start
    found.quote += [line.text for line in lines[start:end]]
    found.strays += [line.text for line in lines[start:end] if letters(line.text)]
    return end


def own_text(text: str) -> str:
    """Any mail's text, less the history that it quotes. May raise Unreadable."""
    return "\n".join(layout_of(text).own).strip()
