"""Whether a line that opens like a rejection is one, and its reason."""

import re
from collections.abc import Sequence

from inbound.replies import lexicon
from inbound.replies.lines import Role
from inbound.replies.names import Names
from inbound.replies.own_lines import (
    APPROVING,
    LEADING_MARKS,
    OwnLine,
    Plainness,
    is_closing,
)
from inbound.replies.scanning import LONGEST_LINE, Phrase, scan
from inbound.replies.words import tidied, words_of

_WITHIN_REJECTION = {"reject", "no", "object", "courtesy", "noted", "please", "name", "regret"}
_HOUSE_NUMBER = re.compile(r"\.\s?\d")
_LONGEST_SIGNATURE = 50  # In lines.
_WRAPPED = 45  # A line this long that ends in a word may go on in the next.


def plainness_of(own: Sequence[OwnLine], at: int, names: Names) -> Plainness | None:
    """None if the line is no rejection after all."""
    line = own[at]
    role, beyond, rest = line.roles[line.lead or 0], _beyond(line), _rest_of(line)
    words = words_of(rest[:LONGEST_LINE])
    if rest.lstrip(".!")[:1] == "?" or _contradicts(role, rest, own[at + 1 : at + 2], names):
        return None
    if beyond is None or is_closing(rest, names):
        plainness = Plainness.ALONE
    elif beyond.role == "pause" or lexicon.phrases("because").at(words, 0):
        plainness = Plainness.SET_OFF
    elif role == "reject" and words[0].bare.isascii() and words[0].is_text and "?" not in rest:
        plainness = Plainness.RUNNING_ON
    else:
        return None
    if plainness == Plainness.RUNNING_ON and lexicon.phrases("hedge").at(words, 0):  # "Reject if it is wrong"
        return None
    if not _stands_out(own, at, plainness):
        return None
    if role == "no":
        return max(plainness, Plainness.WEAK)
    return Plainness.ALONE if plainness == Plainness.SET_OFF else plainness


def reason_of(own: Sequence[OwnLine], at: int, names: Names) -> str:
    """The words after the rejection, or else those before it."""
    below = [each.line for each in own[at + 1 :] if not each.is_in_signature]
    above = [each.line for each in own[:at] if each.line.is_open]
    for line in below:
        line.role = Role.ANSWER
    for texts in ([_rest_of(own[at]), *(line.text for line in below)], [line.text for line in above]):
        while texts and is_closing(texts[-1], names):
            texts.pop()
        if reason := "\n".join(texts).lstrip(LEADING_MARKS).strip().rstrip(" ,-–—、"):
            return reason
    return ""


def is_bare_rejection(text: str) -> bool:
    """Such text never becomes standing text, or its writer could no longer reject with it."""
    roles = {phrase.role for phrase in scan(text, Names(()))} - {"pause"}
    return roles == {"reject"}


def _beyond(line: OwnLine) -> Phrase | None:
    """The first phrase that is no longer part of a rejection."""
    return next((phrase for phrase in line.phrases[line.lead :] if phrase.role not in _WITHIN_REJECTION), None)


def _rest_of(line: OwnLine) -> str:
    beyond = _beyond(line)
    return tidied(line.line.text)[beyond.start :] if beyond else ""


def _contradicts(role: str, rest: str, below: Sequence[OwnLine], names: Names) -> bool:
    """ "No, go ahead" and "No, that's fine" answer a question that nobody asked."""
    rest = rest.lstrip(LEADING_MARKS)
    roles = [phrase.role for phrase in scan(rest, names)] if rest else [r for each in below for r in each.roles]
    clause = roles[: roles.index("pause")] if "pause" in roles else roles
    contrary = APPROVING | {"praise"} if role == "no" else APPROVING - {"consent"}
    return bool(contrary.intersection(clause)) and "unknown" not in clause


def _stands_out(own: Sequence[OwnLine], at: int, plainness: Plainness) -> bool:
    """Whether a rejection below other words is one.

    "Bob,⏎No, not yet" is. A footer's "We do not accept liability", the rest of a wrapped line and an address's
    "No. 5" are not.
    """
    line, above = own[at], own[max(at - _LONGEST_SIGNATURE, 0) : at]
    is_firm = line.roles[line.lead or 0] == "reject" and plainness != Plainness.RUNNING_ON
    if not is_firm and any("name" in each.roles for each in above):
        return False
    if all(each.is_known for each in above):
        return True
    last = above[-1].line.text.strip()
    if plainness == Plainness.RUNNING_ON:
        return all(each.is_known for each in above[:-1]) and last.endswith(",") and len(last) < _WRAPPED
    is_wrapped = len(last) >= _WRAPPED and last[-1].isalnum() and line.line.text.lstrip()[:1].islower()
    return not is_wrapped and not _HOUSE_NUMBER.match(_rest_of(line))
