"""The closed grammar: which of the writer's own lines are the answer, and what they answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from inbound.replies import lexicon
from inbound.replies.lines import Line, Role, has_bar
from inbound.replies.names import Names
from inbound.replies.scanning import LONGEST_LINE, Phrase, scan
from inbound.replies.words import tidied, words_of

_APPROVING = {"anyway", "approve", "consent", "yes"}
_REJECTING = {"reject", "no"}
_CLOSING = {"courtesy", "object", "name", "pause"}
_HARMLESS = _CLOSING | {"praise", "noted", "please", "joiner"}
_OPENING = _HARMLESS | {"greeting", "addressee"}
_WITHIN_REJECTION = {"reject", "no", "object", "courtesy", "noted", "please", "name", "regret"}
_LEADING_MARKS = " \n\t.,!;:-–—、。*_\"'”」)"
_RUN_ON = re.compile(r"(?<=[a-z.!])(?=[A-Z])")
_CLAUSE_END = re.compile(r"[.!,;] | [-–—] |[。、！]")
_HOUSE_NUMBER = re.compile(r"\.\s?\d")
_LONGEST_SIGNATURE = 50  # In lines.
_WRAPPED = 45  # A line this long that ends in a word may go on in the next.


@dataclass(frozen=True)
class Meaning:
    answer: str  # approve, reject, edit or unclear. An approval may still have left-over text.
    cause: str = ""  # Why it is unclear.
    text: str = ""  # A rejection's reason, or an edit's new text.
    is_anyway: bool = False


class _Plainness(IntEnum):
    """Of several lines that open like a decision, the plainest is the answer: a banner may open "Stop!"."""

    ANYWAY = auto()
    ALONE = auto()
    WEAK = auto()  # Alone, but a mere "Yes", "Stop" or "Looks good".
    SET_OFF = auto()  # By punctuation from what follows.
    RUNNING_ON = auto()


@dataclass
class _Own:
    """One of the writer's own lines."""

    line: Line
    phrases: list[Phrase]
    is_in_signature: bool  # Below a "-- " line.

    @cached_property
    def roles(self) -> list[str]:
        return [phrase.role for phrase in self.phrases]

    @cached_property
    def lead(self) -> int | None:
        """Which phrase is the decision. In "Looks good, but no" it is not the first that could be."""
        deciding = [at for at, role in enumerate(self.roles) if role in {*_APPROVING, *_REJECTING, "edit"}]
        return min(deciding, key=lambda at: self.roles[at] == "consent", default=None)

    def after(self, at: int) -> str:
        return tidied(self.line.text)[self.phrases[at].end :]


class _Decision(NamedTuple):
    plainness: _Plainness
    at: int
    answer: str


def meaning_of(lines: list[Line], names: Names) -> Meaning:
    """Gives the lines of the answer their role. Words after an approval on its line become a line of their own."""
    own = _own_lines(lines, names)
    decision = min(filter(None, (_decision(own, at, names) for at in range(len(own)))), default=None)
    if decision is None:
        return _undecided(own)
    deciding = own[decision.at]
    for each in own[: decision.at]:
        opens = _OPENING.issuperset(each.roles) and not _asks_for_something(each.roles)
        if opens or (decision.answer != "approve" and _is_known(each)):
            each.line.role = Role.ANSWER
    deciding.line.role, deciding.line.decides = Role.ANSWER, True
    if decision.answer == "approve":
        return _approval(lines, own, decision.at)
    if decision.answer == "reject":
        return Meaning("reject", text=_reason(own, decision.at, names))
    text = _new_text(lines, deciding, names)
    return Meaning("edit", text=text) if text else Meaning("unclear", "edit-empty")


def is_closing(text: str, names: Names) -> bool:
    """Thanks, regards or the writer's name."""
    return _CLOSING.issuperset(phrase.role for phrase in scan(text, names))


def is_bare_rejection(text: str) -> bool:
    """Such text never becomes standing text, or its writer could no longer reject with it."""
    roles = {phrase.role for phrase in scan(text, Names(()))} - {"pause"}
    return roles == {"reject"}


def _own_lines(lines: list[Line], names: Names) -> list[_Own]:
    own, is_in_signature = [], False
    for at, line in enumerate(lines):
        is_in_signature = _opens_signature(lines, at, names) or (is_in_signature and not line.quoted)
        if line.is_open and not line.quoted and not has_bar(line.text):
            own.append(_Own(line, scan(line.text, names), is_in_signature))
    first = next((at for at, each in enumerate(own) if not _is_known(each)), None)
    if first is not None and (pieces := _decision_apart(own[first], names)):
        at = lines.index(own[first].line)
        lines[at : at + 1], own[first : first + 1] = [piece.line for piece in pieces], pieces
    return own


def _decision_apart(line: _Own, names: Names) -> list[_Own]:
    """The line as two, if it holds a decision that would not be found. Otherwise nothing."""

    def cut_at(at: int) -> list[_Own]:
        return [_Own(Line(piece), scan(piece, names), line.is_in_signature) for piece in (text[:at], text[at:])]

    text = line.line.text[:LONGEST_LINE]
    if text != line.line.text:
        return []
    # Some apps run a signature on to the last typed word: "ApproveAcme Ltd".
    if seam := _RUN_ON.search(text):
        typed, _ = pieces = cut_at(seam.start())
        if typed.lead is not None and _is_known(typed) and "edit" not in typed.roles:
            return pieces
    # A reason may come first: "Wrong customer. Reject." But "If it is wrong, reject" is a condition.
    for pause in _CLAUSE_END.finditer(text) if not _REJECTING.intersection(line.roles) else ():
        reason, last = pieces = cut_at(pause.end())
        if _is_known(last) and "reject" in last.roles:
            return [] if lexicon.phrases("hedge").among(words_of(tidied(reason.line.text))) else pieces
    return []


def _opens_signature(lines: Sequence[Line], at: int, names: Names) -> bool:
    """Above a quote, Roundcube draws three dashes in place of the usual two."""
    if (text := lines[at].text.strip()) == "---" and at + 1 < len(lines):
        return [phrase.role for phrase in scan(lines[at + 1].text, names)][:1] == ["name"]
    return text == "--"


def _is_known(own: _Own) -> bool:
    return "unknown" not in own.roles


def _decision(own: Sequence[_Own], at: int, names: Names) -> _Decision | None:
    line = own[at]
    if line.lead is None or (line.is_in_signature and line.roles[line.lead] != "anyway"):
        return None
    role, following = line.roles[line.lead], line.roles[line.lead + 1 :]
    if role == "edit":
        stands_alone = set(following) <= {"pause", "please"} or line.after(line.lead).lstrip().startswith(":")
        return _Decision(_Plainness.ALONE, at, "edit") if stands_alone else None
    if role in _REJECTING:
        plainness = _rejection(own, at, names)
        return None if plainness is None else _Decision(plainness, at, "reject")
    if _is_plea_or_regret(own, at):
        return None
    if _adds_nothing(line.roles[line.lead :], _APPROVING):
        plainness = {"anyway": _Plainness.ANYWAY, "approve": _Plainness.ALONE}.get(role, _Plainness.WEAK)
        return _Decision(plainness, at, "approve")
    return _Decision(_Plainness.SET_OFF if following[0] == "pause" else _Plainness.RUNNING_ON, at, "approve")


def _is_plea_or_regret(own: Sequence[_Own], at: int) -> bool:
    """ "Please approve" asks somebody else, and "Unfortunately, yes" is no plain yes."""
    line = own[at]
    lead = line.phrases[line.lead or 0]
    above = [*own[at - 1].roles, "pause"] if at and _is_known(own[at - 1]) else []
    before = above + line.roles[: line.lead]
    is_one_word = " " not in tidied(line.line.text)[lead.start : lead.end]
    is_plea = before[-1:] == ["please"] or ("please" in before and is_one_word) or _asks_for_something(before)
    return is_plea or "regret" in line.roles[: line.lead]


def _adds_nothing(roles: Sequence[str], also: set[str]) -> bool:
    """For what follows an approval."""
    dangles = [role for role in roles if role != "pause"][-1:] == ["joiner"]
    return (_HARMLESS | also).issuperset(roles) and not dangles and not _asks_for_something(roles)


def _asks_for_something(roles: Sequence[str]) -> bool:
    """After "please", a word that would praise or acknowledge is an order: "please read"."""
    return any(role == "please" and then in ("praise", "noted") for role, then in pairwise(roles))


def _approval(lines: list[Line], own: Sequence[_Own], at: int) -> Meaning:
    deciding = own[at]
    lead = deciding.lead or 0
    if not _adds_nothing(deciding.roles[lead:], _APPROVING):
        remark = Line(deciding.after(lead).lstrip(_LEADING_MARKS) or deciding.after(lead), is_remark=True)
        deciding.line.text = tidied(deciding.line.text)[: deciding.phrases[lead].end]
        lines.insert(lines.index(deciding.line) + 1, remark)
    # A "Yes" in a signature must be left over, and so be remembered with it. Else it would approve an empty reply.
    may_approve, following = True, {each.line: each for each in own[at + 1 :]}
    for line in lines[lines.index(deciding.line) + 1 :]:
        if each := following.get(line):
            also = _APPROVING if may_approve and not each.is_in_signature else set()
            line.role = Role.ANSWER if _adds_nothing(each.roles, also) else None
        may_approve &= line.quoted or not (line.is_open or line.role == Role.STANDING)
    roles = {role for each in own if each.line.role == Role.ANSWER for role in each.roles}
    if "noted" in roles and roles & _APPROVING == {"yes"}:  # "Yes, received."
        return Meaning("unclear", "acknowledgement")
    return Meaning("approve", is_anyway="anyway" in roles)


def _undecided(own: Sequence[_Own]) -> Meaning:
    for each in own:
        # With no decision to lead up to, "Hey Halt!" is more likely a stop than a greeting.
        is_courtesy = (_OPENING - {"addressee", "please"}).issuperset(each.roles)
        each.line.role = Role.ANSWER if is_courtesy else None
    roles = {role for each in own if each.line.role for role in each.roles}
    unknown = [each for each in own if each.line.is_open and not each.is_in_signature]
    if unknown and "?" in tidied(unknown[0].line.text[:LONGEST_LINE]):
        return Meaning("unclear", "question")
    if unknown and not roles & {"praise", "noted"}:
        return Meaning("unclear", "not-understood")
    return Meaning("unclear", "empty" if roles <= {"pause", "name"} else "acknowledgement")


def _beyond(line: _Own) -> Phrase | None:
    """The first phrase that is no longer part of a rejection."""
    return next((phrase for phrase in line.phrases[line.lead :] if phrase.role not in _WITHIN_REJECTION), None)


def _rest_of(line: _Own) -> str:
    beyond = _beyond(line)
    return tidied(line.line.text)[beyond.start :] if beyond else ""


def _rejection(own: Sequence[_Own], at: int, names: Names) -> _Plainness | None:
    line = own[at]
    role, beyond, rest = line.roles[line.lead or 0], _beyond(line), _rest_of(line)
    words = words_of(rest[:LONGEST_LINE])
    if rest.lstrip(".!")[:1] == "?" or _contradicts(role, rest, own[at + 1 : at + 2], names):
        return None
    if beyond is None or is_closing(rest, names):
        plainness = _Plainness.ALONE
    elif beyond.role == "pause" or lexicon.phrases("because").at(words, 0):
        plainness = _Plainness.SET_OFF
    elif role == "reject" and words[0].bare.isascii() and words[0].is_text and "?" not in rest:
        plainness = _Plainness.RUNNING_ON
    else:
        return None
    if plainness == _Plainness.RUNNING_ON and lexicon.phrases("hedge").at(words, 0):  # "Reject if it is wrong"
        return None
    if not _stands_out(own, at, plainness):
        return None
    if role == "no":
        return max(plainness, _Plainness.WEAK)
    return _Plainness.ALONE if plainness == _Plainness.SET_OFF else plainness


def _contradicts(role: str, rest: str, below: Sequence[_Own], names: Names) -> bool:
    """ "No, go ahead" and "No, that's fine" answer a question that nobody asked."""
    rest = rest.lstrip(_LEADING_MARKS)
    roles = [phrase.role for phrase in scan(rest, names)] if rest else [r for each in below for r in each.roles]
    clause = roles[: roles.index("pause")] if "pause" in roles else roles
    contrary = _APPROVING | {"praise"} if role == "no" else _APPROVING - {"consent"}
    return bool(contrary.intersection(clause)) and "unknown" not in clause


def _stands_out(own: Sequence[_Own], at: int, plainness: _Plainness) -> bool:
    """Whether a rejection below other words is one.

    "Bob,⏎No, not yet" is. A footer's "We do not accept liability", the rest of a wrapped line and an address's
    "No. 5" are not.
    """
    line, above = own[at], own[max(at - _LONGEST_SIGNATURE, 0) : at]
    is_firm = line.roles[line.lead or 0] == "reject" and plainness != _Plainness.RUNNING_ON
    if not is_firm and any("name" in each.roles for each in above):
        return False
    if all(map(_is_known, above)):
        return True
    last = above[-1].line.text.strip()
    if plainness == _Plainness.RUNNING_ON:
        return all(map(_is_known, above[:-1])) and last.endswith(",") and len(last) < _WRAPPED
    is_wrapped = len(last) >= _WRAPPED and last[-1].isalnum() and line.line.text.lstrip()[:1].islower()
    return not is_wrapped and not _HOUSE_NUMBER.match(_rest_of(line))


def _reason(own: Sequence[_Own], at: int, names: Names) -> str:
    """The words after the rejection, or else those before it."""
    below = [each.line for each in own[at + 1 :] if not each.is_in_signature]
    above = [each.line for each in own[:at] if each.line.is_open]
    for line in below:
        line.role = Role.ANSWER
    for texts in ([_rest_of(own[at]), *(line.text for line in below)], [line.text for line in above]):
        while texts and is_closing(texts[-1], names):
            texts.pop()
        if reason := "\n".join(texts).lstrip(_LEADING_MARKS).strip().rstrip(" ,-–—、"):
            return reason
    return ""


def _new_text(lines: Sequence[Line], deciding: _Own, names: Names) -> str:
    """All that stands between the edit word and the quote, as it was typed, less any signature."""
    body = []
    for at in range(lines.index(deciding.line) + 1, len(lines)):
        if _opens_signature(lines, at, names) or (lines[at].quoted and lines[at].role):
            break
        body.append(lines[at])
    is_in_signature = False
    while body:
        last = body[-1]
        # "Regards," and the name are part of a signature that they stand right above.
        closes = is_in_signature and not last.is_blank and is_closing(last.text, names)
        if not (closes or last.is_blank or last.role or last.quoted):
            break
        is_in_signature = closes or last.role == Role.STANDING
        body.pop().role = last.role or (Role.ANSWER if closes else None)
    for line in body:
        line.role = Role.ANSWER
    first = re.split("[:：﹕︓]", deciding.line.text, maxsplit=1)[1:]
    texts = [*map(str.lstrip, first), *("> " * line.quoted + line.text for line in body)]
    return "\n".join(map(str.rstrip, texts)).strip("\n")
