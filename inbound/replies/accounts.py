"""Accounts for each line of one part of a reply by what it equals. What equals nothing is left over."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from inbound.replies import grammar, introductions, quotes, rejections, standing, stock, subjects
from inbound.replies.attributions import Parties
from inbound.replies.grammar import Meaning
from inbound.replies.lines import Line, Role, lines_of
from inbound.replies.names import names_of
from inbound.replies.originals import Form, Original, narrowed
from inbound.replies.scrubbing import Ours, check_numbers_in, scrubbed
from inbound.replies.words import spelled

# In a narrow charset, the thin space in Gmail's "9:12 AM" and the invisible mark that opens Apple's quote become "?".
_LOST_SPACE = re.compile(r"(?<=:\d\d)\?(?=[AP]M\b)|(?<=\n> )\?(?=[\n> ]*+\[Signoff\])")


class Piece(NamedTuple):
    """A paragraph of left-over text."""

    text: str
    may_stand: bool  # Whether it stands where a signature, footer, banner or label can.


@dataclass
class Account:
    part: str  # subject, plain, html, or "html on some screens"
    lines: list[Line]
    meaning: Meaning
    missing: list[str]  # Lines of the notice that were taken out of the middle of the quote, or changed there.
    as_written: Sequence[str] = ()  # Its lines, before any was split or shortened.
    is_forward: bool = False

    def texts(self, *roles: Role) -> list[str]:
        return [line.text for line in self.lines if line.role in roles]

    @functools.cached_property
    def left_over(self) -> list[Piece]:
        def kind(line: Line) -> tuple[bool, bool] | None:
            # A name or "Thank you." inside a footer belongs to it, wherever the footer's lines happen to break.
            return (line.quoted, line.is_remark) if line.role in (Role.LEFT_OVER, Role.ANSWER) else None

        pieces = []
        for together, group in itertools.groupby(self.lines, kind):
            for lines in _around_decision(list(group)) if together else ():
                left = [at for at, line in enumerate(lines) if line.role == Role.LEFT_OVER]
                if left:
                    text = "\n".join(line.text.strip() for line in lines[left[0] : left[-1] + 1])
                    pieces.append(Piece(text, self._may_stand(lines[0]) and not rejections.is_bare_rejection(text)))
        return pieces

    def _may_stand(self, line: Line) -> bool:
        """A quoted line is a gateway's only beside the notice. Alone, it may be a remark that a clarify showed."""
        return not line.is_remark and (not line.quoted or self._has_quote)

    @functools.cached_property
    def _has_quote(self) -> bool:
        return bool(self.texts(Role.NOTICE, Role.QUOTE))


def _around_decision(lines: list[Line]) -> list[list[Line]]:
    return [list(group) for decides, group in itertools.groupby(lines, lambda line: line.decides) if not decides]


class Accountant:
    """For one reply. `originals` is None where the notices that it may quote are not at hand."""

    def __init__(
        self,
        parties: Parties,
        names: Sequence[str],
        known: Sequence[str],
        originals: Sequence[Original] | None,
        subject: str,
    ) -> None:
        self._parties, self._names, self._known, self._originals = parties, names_of(*names), known, originals
        self._ours = _ours_in(originals) if originals is not None else Ours(subjects=[subjects.less_prefixes(subject)])
        self._forms: dict[str, Form] = {}
        self._has_html = False

    def of_subject(self, subject: str) -> Account:
        rest = subjects.left_over(scrubbed(subject, self._ours))
        lines = [Line(rest)] if rest else []
        standing.mark(lines, self._known, Role.STANDING)
        return _closed(Account("subject", lines, Meaning("unclear", "empty"), []))

    def of_part(self, part: str, text: str, is_narrow: bool = False) -> Account:
        """`is_narrow` says that its charset may lack characters of the quote. May raise Unreadable."""
        alphabet = set(text) if is_narrow and "?" in text else None
        ours = self._ours
        if alphabet:
            text = _LOST_SPACE.sub("", text)
            ours = replace(ours, subjects=[narrowed(each, alphabet) for each in ours.subjects])
        lines = lines_of(text, lambda text: scrubbed(text, ours))
        missing, as_written = [], [line.text for line in lines]
        if self._originals is None:
            quotes.mark_uncompared(lines)
        else:
            missing = quotes.mark_notice(lines, lambda: self._forms_for(part, alphabet))
        forwarded = introductions.forwarded_part(lines)
        for line in forwarded:
            line.quoted = True
        introductions.mark(lines, self._parties)
        _enclose_what_is_introduced(lines, is_compared=self._originals is not None)
        stock.mark(lines)
        standing.mark(lines, stock.BANNERS, Role.FRAME)
        standing.mark(lines, self._known, Role.STANDING)
        if any("{" in line.text for line in lines if line.is_open):
            standing.mark(lines, [sheet for each in self._originals or () for sheet in each.style_sheets], Role.NOTICE)
        meaning = grammar.meaning_of(lines, self._names)
        # A reply may have another mail pasted under its words. Without the notice there is no telling the two apart.
        is_forward = bool(forwarded) and (self._originals is None or _opens_with_notice(forwarded))
        return _closed(Account(part, lines, meaning, missing, as_written, is_forward and meaning.answer != "reject"))

    def _forms_for(self, part: str, alphabet: set[str] | None) -> Iterator[Form]:
        """Each is made only if those before it did not fit. An app that writes HTML quotes ours in both its parts."""
        self._has_html |= part != "plain"
        for count, original in enumerate(self._originals or (), 1):
            is_first = count == len(self._originals or ())
            for is_html in (self._has_html, not self._has_html):
                text = original.html_as_text if is_html else original.plain
                text = narrowed(text, alphabet) if alphabet else text
                if text not in self._forms:
                    self._forms[text] = Form(scrubbed(text, self._ours), is_first)
                yield self._forms[text]


def _ours_in(originals: Sequence[Original]) -> Ours:
    return Ours(
        links={link for each in originals for link in each.links},
        subjects={subject for each in originals for subject in each.subjects},
        check_numbers={number for each in originals for number in check_numbers_in(each.plain)},
    )


def _enclose_what_is_introduced(lines: Sequence[Line], is_compared: bool) -> None:
    """Where nothing marks a quote's lines, it starts at its introduction."""
    start = next((at for at, line in enumerate(lines) if line.role == Role.FRAME), len(lines))
    end = next((at for at in range(start, len(lines)) if lines[at].role in (Role.NOTICE, Role.QUOTE)), None)
    if end is not None:
        # From the last of its lines: a banner above the writer's words may have the shape of one too.
        start = max((at for at in range(start, end) if lines[at].role == Role.FRAME), default=end)
        for line in lines[start:end]:
            line.quoted = True
    elif not is_compared:
        for line in lines[start:]:
            line.quoted, line.role = True, line.role or (None if line.is_blank else Role.QUOTE)


def _opens_with_notice(forwarded: Sequence[Line]) -> bool:
    roles = (line.role for line in forwarded[1:] if not line.is_blank and line.role != Role.FRAME)
    return next(roles, None) == Role.NOTICE


def _closed(account: Account) -> Account:
    for line in account.lines:
        if line.is_open:
            line.role = Role.LEFT_OVER
    return account


def own_text(text: str) -> str:
    """Any mail's text, less the history that it quotes and its app's stock lines. May raise Unreadable."""
    lines = lines_of(text, lambda text: text)
    quotes.mark_uncompared(lines)
    introductions.mark(lines, Parties((), (), are_guessed=True))
    _enclose_what_is_introduced(lines, is_compared=False)
    own = [stock.less_stock(line.text) for line in lines if not line.quoted]
    while own and not spelled(own[-1]):
        own.pop()
    return "\n".join(own).strip()
