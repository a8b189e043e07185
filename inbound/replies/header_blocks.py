"""Recognises the lines above a quote that repeat our notice's header: "From: Signoff", "Sent: ...", "To: ...".

Such lines are known by their values, so their labels can be in any language.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from inbound.replies import dates, subjects
from inbound.replies.attributions import Parties, may_be_app_wording, tokens_of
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
_MOST_LINES_BETWEEN = 2  # So many lines with other text may stand between two fields of a block.
_MOST_LABEL_WORDS = 3
_LONGEST_LINE = 1000


# What a field's value is. "other" is any value under a listed label, where the parties are only guessed.
_ValueKind = Literal["us", "them", "date", "subject", "empty", "other"]


class _Field(NamedTuple):
    lines: range
    is_listed: bool  # A language file lists its label.
    label: str
    kind: _ValueKind
    value: str


def unfolded(line: Line) -> list[Line]:
    """Splits a header block that Samsung's app has run into one line. Any other line is returned alone."""
    if SUBJECT not in line.text or line.text.count(":") < 3 or not _FIELD.match(line.text):
        return [line]
    return [Line(piece, in_quote_block=line.in_quote_block) for piece in _NEXT_LABEL.split(line.text)]


def mark(lines: Sequence[Line], parties: Parties) -> None:
    """Marks the lines of each header block as frames. Words that were added to the subject stay unaccounted for."""
    written = [line for line in lines if not line.is_blank]
    for block in _blocks(written, parties) if sum(map(_is_labelled, written)) > 1 else ():
        for field in block:
            for at in field.lines:
                written[at].role, written[at].in_quote_block = Role.FRAME, True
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
    """Returns the fields that belong to the block, and leaves out those that the writer may have typed.

    A block has one date and one recipient, so a second was typed. Among listed labels, so was a label of several words.
    """
    among_listed = sum(field.is_listed for field in group) >= 2
    sender = next((field.lines.start for field in group if field.kind == "us"), 0)
    fitting: list[_Field] = []
    for field in sorted(group, key=lambda field: (not field.is_listed, field.lines.start < sender)):
        is_second = any(each.kind == field.kind for each in fitting) and field.kind not in ("empty", "other")
        pairs = itertools.pairwise(tokens_of(field.label))
        is_run_on = any(word.end == then.start and field.label[then.start].isupper() for word, then in pairs)
        is_short = len(field.label.split()) <= (1 if among_listed else _MOST_LABEL_WORDS)
        is_label = is_short and not is_run_on and may_be_app_wording(field.label)
        is_reply_to = field.is_listed and field.kind == "us"
        if is_reply_to or ((field.is_listed or is_label) and not is_second):
            fitting.append(field)
    return fitting


def _field(written: Sequence[Line], start: int, parties: Parties) -> _Field | None:
    """Returns the field that starts at this line, which may be wrapped over the next few."""
    line = written[start]
    found = _FIELD.match(tidied(line.text)) if line.is_unaccounted and len(line.text) < _LONGEST_LINE else None
    if found is None:
        return None
    field, value, is_listed = None, found["value"], found["other"] is None
    for end in range(start + 1, min(start + _MOST_LINES_OF_A_FIELD, len(written)) + 1):
        if kind := _kind(value, is_listed, parties):
            # A longer value counts only while it stays the same thing, such as our name and then our address.
            if field and field.kind != "empty" and (kind != field.kind or kind not in ("us", "them")):
                break
            field = _Field(range(start, end), is_listed=is_listed, label=found["other"] or "", kind=kind, value=value)
        if end == len(written) or not written[end].is_unaccounted or _is_labelled(written[end]):
            break
        value += " " + tidied(written[end].text[:_LONGEST_LINE])
    if field is None and found["listed"] and parties.are_guessed:
        return _Field(range(start, start + 1), is_listed=True, label="", kind="other", value=value)
    return field


def _is_labelled(line: Line) -> bool:
    found = _FIELD.match(tidied(line.text[:_LONGEST_LINE]))
    return found is not None and found["other"] != "mailto"


def _kind(value: str, is_listed: bool, parties: Parties) -> _ValueKind | None:
    if not spelled(value):
        return "empty" if is_listed else None
    if SUBJECT in value:
        return "subject"
    if parties.is_them(value):
        return "them"
    return "us" if parties.is_us(value) else "date" if dates.is_date(value) else None
