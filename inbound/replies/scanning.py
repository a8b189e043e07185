"""A line as the phrases that it is made of, up to the first word that is in none."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inbound.replies import lexicon
from inbound.replies.names import Names
from inbound.replies.words import STOP_SIGNS, Word, tidied, words_of

LONGEST_LINE = 1000  # No more of a line is scanned; what follows is unknown.

_LONGEST_NAME = 5  # Characters before an honorific: ご担当者様.
_PHRASES = lexicon.phrases(*lexicon.ROLES)
_OBJECTS = lexicon.phrases("object")
_TAKE_OBJECTS = ("anyway", "approve", "consent", "yes", "reject", "no", "object", "courtesy")
_PAUSES = frozenset(".,!;:-–—―、。・*_\"'“”‘’„«»「」『』【】()¡/|~〜=─━")
_PLEASANT = frozenset([*"👍✅✔✓☑👌🙏🙂😊😀😃😄😁☺🙇🎉🚀👏🙌❤♪", ":)", ":-)"])
_UNHAPPY = frozenset([*STOP_SIGNS, *"🙁😞😕☹", ":(", ":-(", ":/", ":-/", ":|", ":-|", "-_-"])
_STRUCK = re.compile(r"(?:^|\s)~+\w[^~]*~")


class Phrase(NamedTuple):
    role: str  # One of lexicon.ROLES, or object, name, addressee, pause or unknown.
    start: int  # In the tidied line.
    end: int


def scan(line: str, names: Names) -> list[Phrase]:
    """Ends in an `unknown` phrase unless the whole line is understood."""
    text = tidied(line)
    words = words_of(text[:LONGEST_LINE])
    found: list[Phrase] = []
    for role, start, end in _roles(text, words, names):
        found.append(Phrase(role, words[start].start, words[end - 1].end))
    if found and found[-1].role == "unknown":
        return found
    if len(text.rstrip()) > LONGEST_LINE or ("~" in text and _STRUCK.search(text)):
        return [Phrase("unknown", 0, len(text))]
    return found


def _roles(text: str, words: Sequence[Word], names: Names) -> Iterator[tuple[str, int, int]]:
    at, previous = 0, ""
    while at < len(words):
        role, end = _PHRASES.longest(words, at)
        # A name that is also a decision word must not decide: an empty reply may be signed with it.
        if (name_end := names.end(words, at)) > at and name_end >= end:
            role, end = "name", name_end
        elif previous in _TAKE_OBJECTS and (object_end := _OBJECTS.longest(words, at)[1]) > end:
            role, end = "object", object_end
        elif role == "yes" and end < len(words) and words[end].is_text and lexicon.phrases("hedge").at(words, at):
            role = "unknown"  # Without its accent and a comma, "si" means "if".
        elif not role:
            role, end = _unlisted(text, words, at, previous, names)
        yield ("unknown" if role == "neither" else role), at, end
        if role in ("neither", "unknown"):
            return
        at, previous = end, role


def _unlisted(text: str, words: Sequence[Word], at: int, previous: str, names: Names) -> tuple[str, int]:
    if words[at].bare in _UNHAPPY:
        return "regret", at + 1
    if words[at].bare == "*" and at and text.count("*") == 1:  # It points to small print.
        return "unknown", at + 1
    if words[at].bare in _PAUSES:
        return "pause", at + 1
    if words[at].bare in _PLEASANT:
        return "courtesy", at + 1
    if previous == "name" and (end := lexicon.phrases("after_name").longest(words, at)[1]) > at:
        return "name", end
    if previous == "name" and (end := lexicon.phrases("honorific").longest(words, at)[1]) > at:
        return "greeting", end
    if previous in ("greeting", "") and (end := _addressee(text, words, at, greeted=bool(previous))) > at:
        return "addressee", end
    is_name = not text[words[at].start].islower() and names.loosely(words[at])
    return "name" if is_name else "unknown", at + 1


def _addressee(text: str, words: Sequence[Word], start: int, greeted: bool) -> int:
    """Where "Bob" in "Hi Bob," or "山田様" ends; `start` if the words up to the next pause are no form of address."""
    end = start
    while end < len(words) and words[end].is_text:
        end += 1
    called = words[start:end]
    if not 0 < len(called) <= 8 or lexicon.phrases("hedge", "reject", "no", "approve").among(called):
        return start
    honorifics = (lexicon.phrases("honorific").longest(called, at) for at in range(1, _LONGEST_NAME + 1))
    if ("honorific", len(called)) in honorifics:
        return end
    return end if greeted and len(called) == 1 and text[called[0].start].isupper() else start
