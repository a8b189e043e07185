"""Decides whether a text is a date and nothing else, in any of the languages in date_words.toml."""

import functools
import itertools
import re
import tomllib
from collections import defaultdict
from importlib.resources import files

from inbound.replies import lexicon
from inbound.replies.words import UNSPACED, folded, tidied

PUNCTUATION = r"""\s,.:;()\[\]<>"'*/|+@=_#\-–—−·•“”„‘’«»、。،\u202a-\u202c\u2066-\u2069"""
_TOKEN = re.compile(rf"\d++|[{UNSPACED}]|[^\d{UNSPACED}{PUNCTUATION}]++")
_OFFSET = re.compile(r"(?:(?<=[\s(])|(?<=GMT)|(?<=UTC)|(?<=:\d\d))[-+−]\d\d?(?::?\d\d)?(?!\d)")
_CLOCK = re.compile(r"(?<!\d)\d\d?:\d\d(?::\d\d)?(?!\d)")
_YEAR = re.compile(r"(?<!\d)(?:14|19|20|25)\d\d(?!\d)")  # Iran and Thailand count from other years.
_STAMP = re.compile(rf"{_YEAR.pattern}|\d[./-]\d\d?[./-]\d")
_MOST_WORDS = 10
_LONGEST_AFTER_CLOCK = 4  # "Uhr" or "π.μ." may end a date, and "Monday" does not.
_ANY = "any"


@functools.cache
def _languages_by_word() -> dict[str, set[str]]:
    table = tomllib.loads(files("inbound.replies").joinpath("date_words.toml").read_text("utf-8"))
    table[_ANY] = " ".join([table.pop("zones"), *lexicon.entries("layout", "date_words")])
    languages = defaultdict(set)
    for language, words in table.items():
        for word in _TOKEN.findall(tidied(words)):
            languages[folded(word)[0]].add(language)
    return dict(languages)


def languages_of(word: str) -> set[str]:
    """Returns the languages that use this word in dates."""
    return _languages_by_word().get(folded(word)[0], set())


def is_date(text: str) -> bool:
    """Says whether a text is a date, with or without a time. It may use only one language, and no spare number."""
    rest, clocks = _CLOCK.subn(" ", _OFFSET.sub(" ", tidied(text), 1), 1)
    rest, years = _YEAR.subn(" ", rest, 1)
    tokens = _TOKEN.findall(rest)
    numbers = [token for token in tokens if token.isdecimal()]
    languages = [languages_of(token) for token in tokens if not token.isdecimal()]
    particular = [each for each in languages if _ANY not in each]
    if len(languages) > _MOST_WORDS or (particular and not set.intersection(*particular)):
        return False
    ending = itertools.takewhile(lambda token: not token.isdecimal(), reversed(_TOKEN.findall(tidied(text))))
    if clocks and any(len(word) > _LONGEST_AFTER_CLOCK and _ANY not in languages_of(word) for word in ending):
        return False
    fewest, most = 2 - clocks - years, 3 if clocks else 6  # A time may be written 09.12.00.
    return max(fewest, 1 - clocks) <= len(numbers) <= most and all(len(number) <= 2 for number in numbers)


def is_year(text: str) -> bool:
    return bool(_YEAR.fullmatch(text))


def without_time_stamp(line: str) -> str:
    """Takes the date and the time of day out of a line that has both. Any other line stays as it is."""
    if not (_CLOCK.search(line) and _STAMP.search(line)):
        return line

    def kept(token: re.Match[str]) -> str:
        return "" if token[0].isdecimal() or languages_of(token[0]) else token[0]

    return _TOKEN.sub(kept, tidied(line))
