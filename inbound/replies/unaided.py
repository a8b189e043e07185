"""Words typed into a quote, as far as they can be told without the notice that is quoted.

Only `signoff explain` comes here, when it has no database. The handler compares with the notice itself.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from inbound.replies import lexicon
from inbound.replies.quotes import Layout, is_last_line, is_marker
from inbound.replies.words import LINK, Word, letters, tidied, words_of

_WRAPPED = 45  # The rest of a line this long may stand in the next.
_WIDEST_WRAP = 82  # A quote with a longer line has not been wrapped.
_LOST_LETTER = re.compile(r"\?[\w?]")
_NO_WORDS = re.compile(rf"{LINK.pattern}|\{{\w+\}}|(?<![!-~])[!-~]*?[@=%_\d][!-~]*+")


def added_to(layout: Layout, wording: tuple[str, ...]) -> list[str]:
    """`wording` is every sentence that notices are made of."""
    quote = layout.quote
    marked = [at for at, line in enumerate(quote) if is_marker(line)]
    if not marked:
        opening = _words(next(filter(letters, quote), "")[:1000])
        return quote[:1] if lexicon.phrases("hedge").at(opening, 0) else layout.strays
    start = -1 if is_last_line(quote[marked[0]]) and not marked[1:] else marked[0]
    end = marked[-1] if is_last_line(quote[marked[-1]]) and marked[-1] > start else len(quote)
    outside = [line for line in quote[: max(start, 0)] + quote[end + 1 :] if letters(line)]
    return outside + list(_unfamiliar(quote[start + 1 : end], wording, layout.wraps)) + layout.strays


def _unfamiliar(lines: Sequence[str], wording: tuple[str, ...], wraps: bool) -> Iterator[str]:
    """Lines that are neither an agent's, under "|", nor made of the notices' wording."""
    if not wording or not any(line.lstrip().startswith("|") for line in lines):
        return
    pairs, labels = _known(wording)
    wraps = wraps and not any(len(_NO_WORDS.sub("", line[:1000])) > _WIDEST_WRAP for line in lines)
    goes_on = False
    for line in lines:
        words = _words(line[:1000])
        is_agents = goes_on or "|" in line
        excused = is_agents or _is_labelled(line, words, labels)
        is_ours = not is_agents and not _LOST_LETTER.search(line)
        if is_ours and (_has_foreign_hedge(words, pairs) or (not excused and _is_foreign(words, pairs))):
            yield line
        goes_on = wraps and excused and len(line) >= _WRAPPED


def _is_labelled(line: str, words: Sequence[Word], labels: lexicon.Phrases) -> bool:
    """A label has a capital, where the script has them, and the config's own words may follow it."""
    could_be_condition = ":" not in line and lexicon.phrases("hedge").at(words, 0)
    return labels.at(words, 0) and not line.lstrip()[0].islower() and not could_be_condition


def _has_foreign_hedge(words: Sequence[Word], known: set[tuple[str, str]]) -> bool:
    """A word of condition that the wording has beside neither of its neighbours, as at the end of one of our lines."""
    bare = ["", *(word.bare for word in words), ""]
    for at in range(len(words)):
        end = lexicon.phrases("hedge").longest(words, at)[1]
        if end > at and len(words) > 1 and known.isdisjoint(itertools.pairwise(bare[at : end + 2])):
            return True
    return False


def _is_foreign(words: Sequence[Word], known: set[tuple[str, str]]) -> bool:
    """Names and dates fill gaps in the wording, so part of a notice's line is always unknown."""
    pairs = list(itertools.pairwise(word.bare for word in words))
    share = sum(pair in known for pair in pairs) / max(len(pairs), 1)
    if lexicon.phrases("hedge", "reject", "no", "wish", "command").at(words, 0):
        return share < 0.7
    return share < 0.4 and (len(words) > 3 or lexicon.phrases("hedge").among(words))


def _words(text: str) -> list[Word]:
    return [word for word in words_of(_NO_WORDS.sub(" ", tidied(text))) if word.is_text]


@functools.cache
def _known(wording: tuple[str, ...]) -> tuple[set[tuple[str, str]], lexicon.Phrases]:
    """The pairs of words in the wording, and its whole strings, each of which may be a label with a value after it."""
    pairs: set[tuple[str, str]] = set()
    labels = lexicon.Phrases()
    for words in filter(None, map(_words, wording)):
        pairs.update(itertools.pairwise(word.bare for word in words))
        labels.add("label", words)
    return pairs, labels
