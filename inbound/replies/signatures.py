"""What stands under a reply without being part of it: a mail app's stock line, or the writer's signature."""

import functools
import re
from collections.abc import Collection, Sequence

from inbound.replies import conditions, lexicon
from inbound.replies.names import Names
from inbound.replies.scanning import scan
from inbound.replies.words import LINK, letters, tidied, words_of

MAX_CHARACTERS = 5000  # Of a signature that can be remembered; legal footers are long.

_LONGEST_STOCK = 200
_STOCK = [
    (re.compile(each.replace("{device}", ".*").strip(".*"), re.I), each) for each in lexicon.entries("layout", "stock")
]
_MAY_BE_STOCK = re.compile("|".join(hint.pattern for hint, _ in _STOCK), re.IGNORECASE)
_BRACKETED_LINK = re.compile(rf"\s?[<(\[]?\s?{LINK.pattern}\s?[>)\]]?")
_MARKDOWN_LINK = re.compile(r"\[([\w ]{1,40})\]\(https?://[^\s()]*+\)")
_PICTURE = re.compile(r"\s*+\[(?:cid:[\w.@-]++|image: [\w-]++\.(?:png|jpe?g|gif))\]\s*+")  # As a plain part names it.
_DELIMITER = re.compile(r"\s*+(?:--|—|[-_=*─━―ー+~＝－＊]{3,}+)\s*+")


@functools.cache
def _stock(entry: str) -> re.Pattern[str]:
    gap, name = "[ ,/-]{0,2}", lexicon.any_of("layout", "devices")
    word = lexicon.any_of("layout", "device_words")
    device = f"(?:{gap}{word}){{0,5}}{gap}{name}(?:{gap}(?:{name}|{word})){{0,9}}"
    return re.compile(entry.replace("{device}", device) + r"\s?[.!。]?\s*\Z", re.I)


def less_stock(line: str) -> str:
    """The line less a stock signature at its end, where Samsung glues one to the last word."""
    return _less_stock_of_short(line) if len(line) < _LONGEST_STOCK else _less_stock(line)


def _less_stock(line: str) -> str:
    if _PICTURE.fullmatch(line):
        return ""
    if not _MAY_BE_STOCK.search(tidied(line[-2 * _LONGEST_STOCK :])):
        return line
    whole = text = _BRACKETED_LINK.sub("", _MARKDOWN_LINK.sub(r"\1", tidied(line))).rstrip()
    for _ in range(2):  # "Sent from my phone. Please excuse my brevity."
        start = max(0, len(text) - _LONGEST_STOCK)
        found = (_stock(entry).search(text, start) for hint, entry in _STOCK if hint.search(text, start))
        text = text[: min((match.start() for match in found if match), default=len(text))].rstrip()
    return line if text == whole else text


_less_stock_of_short = functools.lru_cache(1024)(_less_stock)  # The same few lines end most replies.


def is_delimiter(line: str) -> bool:
    return bool(_DELIMITER.fullmatch(line))


def key(text: str) -> str:
    """The same for a signature however it is wrapped, linked or converted."""
    return letters(text).replace("\n", "") + "?" * LINK.sub("", tidied(text)).count("?")


def less_known(lines: Sequence[str], known: Collection[str]) -> Sequence[str]:
    """The lines less the longest known signature that they end in. `known` holds keys."""
    cut, longest = len(lines), max(map(len, known), default=0)
    spelled, questions = "", ""
    for at in range(len(lines) - 1, 0, -1) if known else ():
        if own_key := key(lines[at]):
            spelled, questions = own_key.rstrip("?") + spelled, questions + "?" * own_key.count("?")
            cut = at if spelled + questions in known else cut
        if len(spelled) > longest:
            break
    return lines[:cut]


def start_of(lines: Sequence[str], first_unknown: int, names: Names) -> int | None:
    """Where the signature starts that holds the first line that was not understood, if that has a signature's form.

    It opens with the writer's name, a closing and the name, or a delimiter, and nothing in it reads as a condition.
    """
    opening = next((at for at in range(first_unknown, 0, -1) if _opens(lines, at, first_unknown, names)), None)
    if opening is None or sum(map(len, lines[opening:])) > MAX_CHARACTERS or conditions.in_signature(lines[opening:]):
        return None
    return opening if key("\n".join(lines[opening:])) else None


def _opens(lines: Sequence[str], at: int, first_unknown: int, names: Names) -> bool:
    if is_delimiter(lines[at]):
        return True
    roles = [phrase.role for phrase in scan(lines[at], names)]
    if "name" not in roles or not set(roles[: roles.index("name")]) <= {"courtesy", "pause"}:
        return False
    # "Alice Tanaka | Support" and "Alice, Support" open one; "Alice will call first" and "A copy to Bob" do not.
    sure = any(
        names.end(words, start) > start for words in [words_of(tidied(lines[at]))] for start in range(len(words))
    )
    return at < first_unknown or (sure and (roles[-2] != "name" or roles.count("name") > 1))
