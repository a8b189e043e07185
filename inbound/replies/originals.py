"""A notice as it left, in the forms in which a mail app may quote it."""

import bisect
import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from inbound.mime import html_text, markup
from inbound.replies import links
from inbound.replies.words import DIGIT_GAP, LINK, spelled

_PREPARED_REPLY = re.compile(r"(?m)^mailto:\S++$")
_SUBJECT_OF_REPLY = re.compile(r"\Amailto:[^?]*+\?subject=([^&]*+)")


@dataclass(frozen=True)
class Original:
    plain: str
    html: str
    subject: str = ""
    showed: tuple[str, ...] | None = None  # The left-over text that it asked about, if it is a clarify.

    @cached_property
    def _markup(self) -> markup.Markup:
        return markup.parse(self.html)

    @cached_property
    def links(self) -> set[str]:
        """Our own links. Text that others wrote is escaped in the HTML part, and stands under "|" in the plain one."""
        return {*self._markup.values_of("href"), *_PREPARED_REPLY.findall(self.plain)}

    @cached_property
    def subjects(self) -> set[str]:
        """Its own and its prepared replies', without "Re:". A notice from 0.1 was kept without its own."""
        prepared = (unquote(found[1]) for link in self.links if (found := _SUBJECT_OF_REPLY.match(link)))
        return {subject.removeprefix("Re: ") for subject in (self.subject, *prepared)} - {""}

    @cached_property
    def html_as_text(self) -> str:
        return html_text.shown(self.html).at_most

    @property
    def style_sheets(self) -> list[str]:
        """Some converters leave them in the text, apart or run together."""
        sheets = [" ".join(sheet.split()) for sheet in self._markup.style_sheets]
        return [*sheets, " ".join(sheets)]


def narrowed(text: str, alphabet: Collection[str]) -> str:
    """A reply in a narrow charset has "?" for each character that the charset lacks."""
    return text.translate({ord(each): "?" for each in set(text) if not each.isascii() and each not in alphabet})


class Form:
    """One text of a notice as a single run of characters, so that it does not matter where a quote's lines end."""

    def __init__(self, text: str, is_of_first_notice: bool) -> None:
        self._text, self.is_of_first_notice = text, is_of_first_notice
        self._lines = text.split("\n")
        pieces, last = [], ""
        for line in spelled(text).split("\n"):
            pieces.append(DIGIT_GAP + line if last.isdecimal() and line[:1].isdecimal() else line)
            last = line[-1:] or last
        self.run = "".join(pieces)
        self._ends = list(itertools.accumulate(map(len, pieces)))

    @cached_property
    def links(self) -> set[str]:
        return {link.rstrip(".,;:!?)") for link in links.URL.findall(self._text)}

    @cached_property
    def places_of_our_links(self) -> set[int]:
        return {end for line, end in zip(self._lines, self._ends, strict=True) if line == LINK}

    @cached_property
    def letters_and_digits(self) -> str:
        return re.sub(r"\W+", "", self.run)

    def opens_with(self, spelling: str) -> bool:
        """With or without its first line."""
        return self.run.startswith(spelling) or self.run.startswith(spelling, self._ends[0])

    def after(self, spelling: str, at: int) -> int | None:
        """Where the notice goes on, if it has this here. A line may have been broken between two numbers."""
        if self.run.startswith(spelling, at):
            return at + len(spelling)
        return at + 1 + len(spelling) if self.run.startswith(DIGIT_GAP + spelling, at) else None

    def is_line_break(self, at: int) -> bool:
        at -= self.run.startswith(DIGIT_GAP, at - 1)
        return at == 0 or self._ends[bisect.bisect_left(self._ends, at)] == at

    def is_word_break(self, at: int) -> bool:
        """Cut anywhere else, 1900 would be 190."""
        if self.is_line_break(at) or DIGIT_GAP in self.run[at - 1 : at + 1]:
            return True
        if not self.run[at - 1 : at + 1].isascii() and not any(map(str.isdecimal, self.run[at - 1 : at + 1])):
            return True
        number = bisect.bisect_left(self._ends, at)
        words, left = self._lines[number].split(), self._ends[number] - at
        lengths = itertools.accumulate(len(spelled(word)) for word in reversed(words))
        return left - self.run.count(DIGIT_GAP, at, self._ends[number]) in lengths

    def lines_between(self, start: int, end: int) -> list[str]:
        first, last = bisect.bisect_right(self._ends, start), bisect.bisect_left(self._ends, end)
        return [line.removeprefix("| ") for line in self._lines[first : last + 1] if spelled(line)]
