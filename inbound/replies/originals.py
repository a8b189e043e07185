"""Compares a quote with the mail as it was sent, so that words typed into the quote are found."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from inbound.mime import html_text
from inbound.replies.words import LINK, letters

_MOST_FOUND = 20
_SURE_LENGTH = 25  # A line of so many letters is not the original's by chance.
_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9:]*+(?:[\s/][^<>]*+)?>")
_PICTURE = re.compile("<img", re.IGNORECASE)  # It may be an emoji.
_ANGLED_LINK = re.compile(r"<(?:https?|mailto):[!-;=?-~]*+>")
_LINK_REST = re.compile(r"\s*+([!-;=?-~]++)>?")


class _Text:
    def __init__(self, text: str, alphabet: Collection[str] | None = None) -> None:
        spelled = letters(text)
        lines = ("".join(c for c in spelled if c.isascii() or c in alphabet) if alphabet else spelled).split("\n")
        self.text, self.letters = text, "".join(lines)
        self.line_ends = {0, *itertools.accumulate(map(len, lines))}

    def after(self, line: str, at: int, may_skip: bool) -> int | None:
        """Where the original goes on after this quoted line. Each stretch of it can be quoted once, and in order."""
        if self.letters.startswith(line, at):
            return at + len(line)
        start = at
        for _ in range(_MOST_FOUND if may_skip else 0):
            if (start := self.letters.find(line, start + 1)) < 0:
                break
            if len(line) >= _SURE_LENGTH or {start, start + len(line)} <= self.line_ends:
                return start + len(line)
        return None

    def readings(self, line: str, previous: str) -> Iterator[str]:
        """The line less what a link that was wrapped, or run together with the next word, left in it."""
        rest = _LINK_REST.match(line)
        if rest and previous.strip() and " " not in previous.strip()[-30:]:
            tail = rest[1].rstrip(")]")
            if previous.strip()[-8:] + tail in self.text or re.search(r"[%=&/_]\w|\d[A-Za-z]|[A-Za-z]\d", tail):
                yield line[rest.end() :]
        if rest and rest[0].endswith(">") and previous.rfind("<") > previous.rfind(">"):
            yield line[rest.end() :]
        if "://" in line:
            for link in self._links:
                line = line.replace(link, " ")
            yield line

    @cached_property
    def _links(self) -> list[str]:
        return sorted(set(LINK.findall(self.text)), key=len, reverse=True)[:_MOST_FOUND]

    def added(self, lines: Sequence[str], spelled: Sequence[str]) -> list[str]:
        found: list[str] = []
        at = 0
        for number, line in enumerate(lines):
            if not spelled[number]:
                continue
            end = self.after(spelled[number], at, may_skip=False)
            if end is None:
                mended = [letters(each) for each in self.readings(line, lines[number - 1] if number else "")]
                ends = (self.after(each, at, skip) for skip in (False, True) for each in [*mended, spelled[number]])
                end = next((end for end in ends if end is not None), None)
            if end is not None:
                at = end
                continue
            found.append(line)
            if len(found) == _MOST_FOUND:
                break
        return found


@dataclass(frozen=True)
class Original:
    """A notice as it left."""

    plain: str
    html: str

    @cached_property
    def _plain(self) -> _Text:
        return _Text(self.plain)

    @cached_property
    def _html(self) -> _Text:
        return _Text(html_text.shown(self.html).at_most)

    def forms(self, quote: str) -> Iterator[_Text]:
        """What an app may have quoted; each is made only if the earlier ones do not fit."""
        yield self._plain
        yield self._html
        # A reply in a narrower charset has "?" for each letter that the charset lacks.
        if "?" in quote:
            alphabet = set(letters(quote))
            yield _Text(self._plain.text, alphabet)
            yield _Text(self._html.text, alphabet)

    def shortened(self, html: str) -> str:
        """A reply's HTML, with a copy of this notice cut down to its first and last line if no word of it is changed.

        Webmail rewrites the markup of what it quotes. That markup can only bear on what follows it, so nothing may.
        """
        first, last = self._first_and_last
        start = html.find(first)
        if start < 0 or len(html) - start > 4 * len(self.html) or _PICTURE.search(html, start):
            return html
        return f"{html[:start]}{first}<br>{last}" if _bare(html[start:]) == self.bare else html

    def shortened_plain(self, plain: str) -> str:
        """The same for a plain part that ends in every line of this notice, under ">".

        Nothing may follow: it could be taken for a piece of what was cut out.
        """
        quoted = "\n> " + self.plain.strip().replace("\n", "\n> ")
        for copy in (quoted, quoted.replace("\n> \n", "\n>\n")):
            if (text := plain.rstrip()).endswith(copy):
                return text.removesuffix(copy) + "\n> {}\n> {}\n".format(*self._first_and_last)
        return plain

    @cached_property
    def _first_and_last(self) -> tuple[str, str]:
        return self.plain.strip().partition("\n")[0], self.plain.strip().rpartition("\n")[2]

    @property
    def ends(self) -> str:
        return _unspaced("".join(self._first_and_last))

    @cached_property
    def bare(self) -> str:
        return _bare(self.html[self.html.find("<body") :])


def _bare(html: str) -> str:
    return _unspaced(html_text.unescaped(_TAG.sub("", html)))


def _unspaced(text: str) -> str:
    return "".join(text.replace("|", "").replace("*", "").split())


def added_to(quote: Sequence[str], originals: Sequence[Original]) -> list[str]:
    """The lines of the quote that the original nearest to it does not have."""
    whole = "\n".join(quote)
    words = whole.lstrip("\ufeff").split()  # Apple Mail opens a quote with that mark.
    if any(words == original.plain.split() for original in originals):
        return []
    # Or the quote was made from the HTML part, with each link in angle brackets; or `shortened` has cut it down.
    unspaced = _unspaced(_ANGLED_LINK.sub("", whole)).lstrip("\ufeff")
    if not unspaced or any(unspaced == original.ends or unspaced == original.bare for original in originals):
        return []
    spelled = letters(whole).split("\n")
    nearest = [line for line, written in zip(quote, spelled, strict=False) if written]
    for form in (form for original in originals for form in original.forms(whole)) if nearest else ():
        if not (nearest := min(nearest, form.added(quote, spelled), key=len)):
            break
    return nearest
