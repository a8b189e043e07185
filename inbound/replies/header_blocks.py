"""The lines above a quote that repeat our notice's header: "From: Signoff", "Sent: ...", "To: ...", "Subject: ...".

They are known by their values, so their labels can be in any language.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inbound.replies import dates, subjects
from inbound.replies.attributions import Parties, may_be_the_apps, tokens_of
from inbound.replies.lexicon import any_of
from inbound.replies.lines import Line, Role
from inbound.replies.words import SUBJECT, spelled, tidied

_LISTED = any_of("layout", "labels")
_FIELD = re.compile(
    rf"[\s*|]*+(?:(?P<listed>{_LISTED})[\s*]*+:|(?P<other>[^\d:<\[*]{{1,30}}+)\*?:"
    rf"|(?P<in_table>{_LISTED})(?=[\s|]))[\s*|]*+(?P<value>.*)",
    re.IGNORECASE,
)
_NEXT_LABEL = re.compile(rf"(?<=\S)\s++(?=\*?{_LISTED}\*?:)", re.IGNORECASE)
_MOST_LINES_OF_A_FIELD = 4
_MOST_LINES_BETWEEN = 2  # Written ones that are no field.
_MOST_LABEL_WORDS = 3
_LONGEST = 1000


class _Field(NamedTuple):
    lines: range
    is_listed: bool
    label: str
    kind: str  # us, them, date, subject or empty; or other, for a listed label where the parties are guessed.
    value: str


def unfolded(line: Line) -> list[Line]:
    """Samsung runs the whole block into one line."""
    if SUBJECT not in line.text or line.text.count(":") < 3 or not _FIELD.match(line.text):
        return [line]
    return [Line(piece, line.quoted) for piece in _NEXT_LABEL.split(line.text)]


def mark(lines: Sequence[Line], parties: Parties) -> None:
    written = [line for line in lines if not line.is_blank]
    for block in _blocks(written, parties) if sum(map(_is_labelled, written)) > 1 else ():
        for field in block:
            for at in field.lines:
                written[at].role, written[at].quoted = Role.FRAME, True
            if field.kind == "subject" and (rest := subjects.left_over(field.value)):
                written[field.lines[0]].text, written[field.lines[0]].role = rest, None


def _blocks(written: Sequence[Line], parties: Parties) -> Iterator[list[_Field]]:
    groups: list[list[_Field]] = []
    at = 0
    while at < len(written):
        if (field := _field(written, at, parties)) is None:
            at += 1
            continue
        if not groups or at - groups[-1][-1].lines.stop > _MOST_LINES_BETWEEN:
            groups.append([])
        groups[-1].append(field)
        at = field.lines.stop
    for block in map(_fitting, groups):
        kinds = {field.kind for field in block} - {"empty"}
        if (len(kinds) > 1 and kinds & {"us", "subject"}) or ("other" in kinds and len(block) > 2):
            yield block


def _fitting(group: list[_Field]) -> list[_Field]:
    """A block has one date and one reader, so a second was typed. So were words before a label among listed ones."""
    among_listed = sum(field.is_listed for field in group) >= 2
    sender = next((field.lines.start for field in group if field.kind == "us"), 0)
    fitting: list[_Field] = []
    for field in sorted(group, key=lambda field: (not field.is_listed, field.lines.start < sender)):
        is_second = any(each.kind == field.kind for each in fitting) and field.kind not in ("empty", "other")
        pairs = itertools.pairwise(tokens_of(field.label))
        is_run_on = any(word.end == then.start and field.label[then.start].isupper() for word, then in pairs)
        is_short = len(field.label.split()) <= (1 if among_listed else _MOST_LABEL_WORDS)
        is_label = is_short and not is_run_on and may_be_the_apps(field.label)
        is_reply_to = field.is_listed and field.kind == "us"
        if is_reply_to or ((field.is_listed or is_label) and not is_second):
            fitting.append(field)
    return fitting


def _field(written: Sequence[Line], start: int, parties: Parties) -> _Field | None:
    line = written[start]
    found = _FIELD.match(tidied(line.text)) if line.is_open and len(line.text) < _LONGEST else None
    if found is None:
        return None
    field, value, is_listed = None, found["value"], found["other"] is None
    for end in range(start + 1, min(start + _MOST_LINES_OF_A_FIELD, len(written)) + 1):
        if kind := _kind(value, is_listed, parties):
            # A longer value counts only while it stays the same thing, such as our name and then our address.
            if field and field.kind != "empty" and (kind != field.kind or kind not in ("us", "them")):
                break
            field = _Field(range(start, end), is_listed, found["other"] or "", kind, value)
        if end == len(written) or not written[end].is_open or _is_labelled(written[end]):
            break
        value += " " + tidied(written[end].text[:_LONGEST])
    if field is None and found["listed"] and parties.are_guessed:
        return _Field(range(start, start + 1), True, "", "other", value)
    return field


def _is_labelled(line: Line) -> bool:
    found = _FIELD.match(tidied(line.text[:_LONGEST]))
    return found is not None and found["other"] != "mailto"


def _kind(value: str, is_listed: bool, parties: Parties) -> str | None:
    if not spelled(value):
        return "empty" if is_listed else None
    if SUBJECT in value:
        return "subject"
    if parties.is_them(value):
        return "them"
    return "us" if parties.is_us(value) else "date" if dates.is_date(value) else None
