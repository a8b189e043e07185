"""Decides whether a line that opens like a rejection is one, and finds its reason."""

import re
from collections.abc import Sequence

from inbound.replies import lexicon
from inbound.replies.lexicon import Sense
from inbound.replies.lines import Role
from inbound.replies.own_lines import (
    APPROVING,
    LEADING_MARKS,
    OwnLine,
    Plainness,
    is_closing,
)
from inbound.replies.scanning import LONGEST_LINE, Names, Phrase, scan
from inbound.replies.words import tidied, words_of

_WITHIN_REJECTION: set[Sense] = {"reject", "no", "object", "courtesy", "noted", "please", "name", "regret"}
_HOUSE_NUMBER = re.compile(r"\.\s?\d")
_MOST_SIGNATURE_LINES = 50
_SHORTEST_WRAPPED_LINE = 45  # A line this long that ends in a word may go on in the next.


def plainness_of(own: Sequence[OwnLine], at: int, names: Names) -> Plainness | None:
    """Returns how plainly the line at this index rejects, or None if it is no rejection after all."""
    line = own[at]
    sense, beyond, rest = line.senses[line.lead or 0], _phrase_after_rejection(line), _text_after_rejection(line)
    words = words_of(rest[:LONGEST_LINE])
    if rest.lstrip(".!")[:1] == "?" or _contradicts(sense, rest, own[at + 1 : at + 2], names):
        return None
    if beyond is None or is_closing(rest, names):
        plainness = Plainness.ALONE
    elif beyond.sense == "pause" or lexicon.phrases("because").at(words, 0):
        plainness = Plainness.SET_OFF
    elif sense == "reject" and words[0].bare.isascii() and words[0].is_text and "?" not in rest:
        plainness = Plainness.RUNNING_ON
    else:
        return None
    if plainness == Plainness.RUNNING_ON and lexicon.phrases("hedge").at(words, 0):  # "Reject if it is wrong".
        return None
    if not _stands_out(own, at, plainness):
        return None
    if sense == "no":
        return max(plainness, Plainness.WEAK)
    return Plainness.ALONE if plainness == Plainness.SET_OFF else plainness


def reason_of(own: Sequence[OwnLine], at: int, names: Names) -> str:
    """Returns the words after the rejection, or else those before it. Marks the lines below it as the answer."""
    below = [each.line for each in own[at + 1 :] if not each.is_in_signature]
    above = [each.line for each in own[:at] if each.line.is_unaccounted]
    for line in below:
        line.role = Role.ANSWER
    for texts in ([_text_after_rejection(own[at]), *(line.text for line in below)], [line.text for line in above]):
        while texts and is_closing(texts[-1], names):
            texts.pop()
        if reason := "\n".join(texts).lstrip(LEADING_MARKS).strip().rstrip(" ,-–—、"):
            return reason
    return ""


def is_bare_rejection(text: str) -> bool:
    """Says whether a text is just "Reject" or the like. As standing text, that would stop its writer from rejecting."""
    senses = {phrase.sense for phrase in scan(text, Names(()))} - {"pause"}
    return senses == {"reject"}


def _phrase_after_rejection(line: OwnLine) -> Phrase | None:
    """Returns the first phrase that is no longer part of the rejection."""
    return next((phrase for phrase in line.phrases[line.lead :] if phrase.sense not in _WITHIN_REJECTION), None)


def _text_after_rejection(line: OwnLine) -> str:
    beyond = _phrase_after_rejection(line)
    return tidied(line.line.text)[beyond.start :] if beyond else ""


def _contradicts(sense: Sense, rest: str, below: Sequence[OwnLine], names: Names) -> bool:
    """Says whether the next words undo the rejection, as in "No, go ahead" and "No, that's fine"."""
    rest = rest.lstrip(LEADING_MARKS)
    senses = [phrase.sense for phrase in scan(rest, names)] if rest else [one for each in below for one in each.senses]
    clause = senses[: senses.index("pause")] if "pause" in senses else senses
    contrary = APPROVING | {"praise"} if sense == "no" else APPROVING - {"consent"}
    return bool(contrary.intersection(clause)) and "unknown" not in clause


def _stands_out(own: Sequence[OwnLine], at: int, plainness: Plainness) -> bool:
    """Says whether a rejection that stands below other words is really one.

    "No, not yet" below "Bob," is one. A footer's "We do not accept liability", the rest of a wrapped line and the "No.
    5" of an address are not.
    """
    line, above = own[at], own[max(at - _MOST_SIGNATURE_LINES, 0) : at]
    is_firm = line.senses[line.lead or 0] == "reject" and plainness != Plainness.RUNNING_ON
    if not is_firm and any("name" in each.senses for each in above):
        return False
    if all(each.is_known for each in above):
        return True
    last = above[-1].line.text.strip()
    if plainness == Plainness.RUNNING_ON:
        return all(each.is_known for each in above[:-1]) and last.endswith(",") and len(last) < _SHORTEST_WRAPPED_LINE
    is_wrapped = len(last) >= _SHORTEST_WRAPPED_LINE and last[-1].isalnum() and line.line.text.lstrip()[:1].islower()
    return not is_wrapped and not _HOUSE_NUMBER.match(_text_after_rejection(line))
