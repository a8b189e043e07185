"""Finds our notice in a reply.

The lines that are called the notice are, one after another, a single unbroken stretch of it. So a line with a changed
word is none of them, and neither is anything that was typed between them. What is missing between two is reported.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from inbound.replies import links
from inbound.replies.lines import Line, Role, has_bar, is_first_marker, is_marker
from inbound.replies.originals import Form
from inbound.replies.words import spelled

_MOST_QUOTES = 8
_MOST_TRIES = 40  # Of lines at which a cut quote may start, and of places in the notice for each.
_MOST_STRANGERS = 200  # Past so many lines that are not the notice's, its rest is not looked for.
_SURE_LENGTH = 25  # So many characters are not the notice's by chance.
_SURE_UNMARKED = 80
_PROOFPOINT = "ZjQcmQRYFpfptBannerStart"
_MOST_PREVIEW_LINES = 8


class _Match(NamedTuple):
    line: int
    start: int  # In the form's run.
    end: int


@dataclass
class _Quote:
    form: Form
    matches: list[_Match] = field(default_factory=list)

    @property
    def length(self) -> int:
        return sum(match.end - match.start for match in self.matches)

    @property
    def gaps(self) -> list[tuple[int, int]]:
        return [(one.end, other.start) for one, other in itertools.pairwise(self.matches) if one.end < other.start]


Forms = Callable[[], Iterable[Form]]


def mark_notice(lines: Sequence[Line], forms: Forms) -> list[str]:
    """Gives the lines of the notice that are missing from inside the quote, or were changed there."""
    comparison, quotes, done = _Comparison(lines), [], 0
    for at in itertools.islice((at for at, line in enumerate(lines) if is_marker(line)), 2 * _MOST_QUOTES):
        if at >= done and (quote := _best(comparison.quote_from(at, form, 0) for form in forms())):
            quotes.append(quote)
            done = quote.matches[-1].line + 1
    if not quotes and (quote := comparison.cut_quote(forms)):
        quotes.append(quote)
    for quote in quotes:
        _mark(lines, quote)
    if quotes:
        _mark_preview(lines[: quotes[-1].matches[0].line], forms)
    else:
        _enclose(_between_markers(lines))
    return [line for quote in quotes for gap in quote.gaps for line in quote.form.lines_between(*gap)]


def _mark(lines: Sequence[Line], quote: _Quote) -> None:
    # "EUR 190" fits the start of "EUR 1900", and is still the line that was changed.
    inside_lines = {at for gap in quote.gaps for at in gap if not quote.form.is_line_break(at)}
    for match in quote.matches:
        lines[match.line].role = Role.NOTICE if inside_lines.isdisjoint((match.start, match.end)) else None
    span = lines[quote.matches[0].line : quote.matches[-1].line + 1]
    # After a changed line, the unmarked rest of it cannot be followed. It may be an agent's "No".
    missing = "".join(quote.form.run[start:end] for start, end in quote.gaps)
    for above, line in itertools.pairwise(span if missing else ()):
        line.quoted |= above.quoted and above.is_open and line.is_open and spelled(line.text) in missing
    _enclose(span)


def _mark_preview(above: Sequence[Line], forms: Forms) -> None:
    """Above its banner, Proofpoint repeats a mail's first words, and may stop in the middle of one."""
    written = [line for line in above if not line.is_blank]
    banner = max((at for at, line in enumerate(written) if _PROOFPOINT in line.text), default=0)
    for start in range(max(banner - _MOST_PREVIEW_LINES, 0), banner):
        preview = written[start:banner]
        if any(form.opens_with(spelled(" ".join(line.text for line in preview))) for form in forms()):
            for line in preview:
                line.role, line.quoted = Role.NOTICE, True
            return


def mark_uncompared(lines: Sequence[Line]) -> None:
    """With no notice at hand, the quote is what stands between the marker lines, or else under quote marks."""
    between = _between_markers(lines)
    _enclose(between)
    for line in between or lines:
        line.role = Role.QUOTE if line.quoted and not line.is_blank else None
    # Some apps wrap a quoted line and mark only its first piece, so the other pieces may be an agent's.
    for above, line, below in zip(lines, lines[1:], lines[2:], strict=False):
        line.quoted |= above.role == below.role == Role.QUOTE


def _between_markers(lines: Sequence[Line]) -> Sequence[Line]:
    marked = [at for at, line in enumerate(lines) if is_marker(line)]
    if not marked:
        return []
    if not is_first_marker(lines[marked[-1]]):
        return lines[marked[0] : marked[-1] + 1] if marked[1:] else []
    return lines[marked[0] :]


def _enclose(quote: Sequence[Line]) -> None:
    """Between lines with quote marks, one without is the writer's own. With no marks, there is no telling."""
    has_marks = bool(quote) and quote[0].quoted
    for line in quote:
        if line.quoted or line.role or not has_marks:
            line.quoted = line.is_remark = True


def _is_no_typing(quote: _Quote, is_marked: bool) -> bool:
    """Whether a quote with no first line is surely one, and not the writer's own words, which a notice has too."""
    if not quote.matches:
        return False
    if quote.matches[-1].end == len(quote.form.run):
        return True
    # A later notice may show the writer's words back to them. Sent again, those words are still theirs.
    return quote.form.is_of_first_notice and (is_marked or quote.length >= _SURE_UNMARKED)


def _best(quotes: Iterable[_Quote]) -> _Quote | None:
    best = None
    for quote in quotes:
        if quote.length == len(quote.form.run):
            return quote
        if quote.matches and (best is None or (quote.length, -len(quote.gaps)) > (best.length, -len(best.gaps))):
            best = quote
    return best


class _Comparison:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self._spellings = spelled("\n".join(line.text for line in lines)).split("\n")
        # A number in brackets stands for a link only if the reply lists one under it.
        self._listed = {links.listed_number(line.text) for line in lines}

    def cut_quote(self, forms: Forms) -> _Quote | None:
        """One that lacks its first line."""
        written = [at for at, spelling in enumerate(self._spellings) if spelling]
        for at in sorted(written, key=lambda at: not self._lines[at].quoted)[:_MOST_TRIES]:
            places = ((form, start) for form in forms() for start in self._places(at, form, 0))
            unbroken = _best(self.quote_from(at, form, start, may_resume=False) for form, start in places)
            is_marked = self._lines[at].quoted
            quote = (
                self.quote_from(at, unbroken.form, unbroken.matches[0].start) if unbroken and is_marked else unbroken
            )
            if quote and _is_no_typing(quote, is_marked):
                return quote
            if unbroken and is_marked:
                break
        return None

    def quote_from(self, first: int, form: Form, at: int, may_resume: bool = True) -> _Quote:
        quote, strangers = _Quote(form), 0
        for number in range(first, len(self._lines)):
            if not self._spellings[number]:
                continue
            if not may_resume and self._after(number, form, at) is None:
                break
            if match := self._next(number, at, quote, first):
                quote.matches.append(match)
                at = match.end
            elif number == first or is_first_marker(self._lines[number]) or strangers == _MOST_STRANGERS:
                break
            else:
                strangers += 1
            if at == len(form.run):
                return quote
        while quote.matches and not self._can_end(quote.matches[-1], form):
            quote.matches.pop()
        return quote

    def _next(self, number: int, at: int, quote: _Quote, first: int) -> _Match | None:
        """Where the notice has this line: right after the last one, in place of it, or else further on."""
        form, last = quote.form, quote.matches[-1] if quote.matches else None
        if last and self._lines[first].quoted and not self._lines[number].quoted:
            # It is the writer's, unless it is the rest of a wrapped line, which some apps do not mark.
            end = self._after(number, form, at) if last.line == number - 1 else None
            return None if end is None else _Match(number, at, end)
        if (end := self._after(number, form, at)) is not None:
            return _Match(number, at, end)
        if last is None:
            return None
        # A typed "Approve" fits just before our "Approve by reply", which then would not.
        if last.line != first and (end := self._after(number, form, last.start)) is not None and end >= last.end:
            return _Match(number, quote.matches.pop().start, end)
        for start in self._places(number, form, at):
            end = self._after(number, form, start) or start
            if end - start >= _SURE_LENGTH or (form.is_line_break(start) and form.is_line_break(end)):
                return _Match(number, start, end)
        return None

    def _can_end(self, match: _Match, form: Form) -> bool:
        line = self._lines[match.line]
        may_be_typed = not line.quoted and not has_bar(line.text) and match.end - match.start < _SURE_LENGTH
        return form.is_line_break(match.end) if may_be_typed else form.is_word_break(match.end)

    def _places(self, number: int, form: Form, at: int) -> Iterator[int]:
        """Where the notice has this line, from a word's start."""
        opening = next(filter(None, (ways[-1] for ways in self._pieces(number, form))), "")
        for _ in range(_MOST_TRIES if opening else 0):
            if (at := form.run.find(opening, at)) < 0:
                return
            if self._after(number, form, at) is not None and form.is_word_break(at):
                yield at
            at += 1

    def _after(self, number: int, form: Form, at: int) -> int | None:
        if (end := form.after(self._spellings[number], at)) is not None:
            return end
        text = self._lines[number].text.strip()
        if links.URL.fullmatch(text) and links.is_made_by_a_program(text) and at in form.places_of_our_links:
            return at
        for ways in self._pieces(number, form):
            ends = (form.after(way, at) for way in ways)
            if (end := next((end for end in ends if end is not None), None)) is None:
                return None
            at = end
        return at

    def _pieces(self, number: int, form: Form) -> Iterator[list[str]]:
        """The line piece by piece, each with the ways to read it. A note on a link may also be nothing."""
        text, done = self._lines[number].text, 0
        for link in links.LINK_OR_NOTE.finditer(text):
            yield [spelled(text[done : link.start()])]
            target, done = link[0].strip("<>[]()"), link.end()
            ways = [link[0], *filter(None, [links.replaced_by(target, form.links)])]
            yield [*map(spelled, ways), *([""] if link["note"] and self._is_a_note(target, form) else [])]
        yield [spelled(text[done:])]

    def _is_a_note(self, target: str, form: Form) -> bool:
        if target.isdecimal():
            return target in self._listed
        # An app links an address or a phone number that the notice has. One that it does not have was typed.
        words = re.sub(r"\A(?:https?://|mailto:|tel:)|\W", "", unquote(target).casefold())
        return words in form.letters_and_digits or links.is_made_by_a_program(target)
