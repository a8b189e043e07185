"""The closed grammar: which of the writer's own lines are the answer, and what they answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from inbound.replies import rejections
from inbound.replies.lines import Line, Role
from inbound.replies.names import Names
from inbound.replies.own_lines import (
    APPROVING,
    CLOSING,
    LEADING_MARKS,
    REJECTING,
    OwnLine,
    Plainness,
    is_closing,
    opens_signature,
    own_lines,
)
from inbound.replies.scanning import LONGEST_LINE
from inbound.replies.words import tidied

_HARMLESS = CLOSING | {"praise", "noted", "please", "joiner"}
_OPENING = _HARMLESS | {"greeting", "addressee"}


@dataclass(frozen=True)
class Meaning:
    answer: str  # approve, reject, edit or unclear. An approval may still have left-over text.
    cause: str = ""  # Why it is unclear.
    text: str = ""  # A rejection's reason, or an edit's new text.
    is_anyway: bool = False


class _Decision(NamedTuple):
    plainness: Plainness
    at: int
    answer: str


def meaning_of(lines: list[Line], names: Names) -> Meaning:
    """Gives the lines of the answer their role. Words after an approval on its line become a line of their own."""
    own = own_lines(lines, names)
    decision = min(filter(None, (_decision(own, at, names) for at in range(len(own)))), default=None)
    if decision is None:
        return _undecided(own)
    deciding = own[decision.at]
    for each in own[: decision.at]:
        opens = _OPENING.issuperset(each.roles) and not _asks_for_something(each.roles)
        if opens or (decision.answer != "approve" and each.is_known):
            each.line.role = Role.ANSWER
    deciding.line.role, deciding.line.decides = Role.ANSWER, True
    if decision.answer == "approve":
        return _approval(lines, own, decision.at)
    if decision.answer == "reject":
        return Meaning("reject", text=rejections.reason_of(own, decision.at, names))
    text = _new_text(lines, deciding, names)
    return Meaning("edit", text=text) if text else Meaning("unclear", "edit-empty")


def _decision(own: Sequence[OwnLine], at: int, names: Names) -> _Decision | None:
    line = own[at]
    if line.lead is None or (line.is_in_signature and line.roles[line.lead] != "anyway"):
        return None
    role, following = line.roles[line.lead], line.roles[line.lead + 1 :]
    if role == "edit":
        stands_alone = set(following) <= {"pause", "please"} or line.after(line.lead).lstrip().startswith(":")
        return _Decision(Plainness.ALONE, at, "edit") if stands_alone else None
    if role in REJECTING:
        plainness = rejections.plainness_of(own, at, names)
        return None if plainness is None else _Decision(plainness, at, "reject")
    if _is_plea_or_regret(own, at):
        return None
    if _adds_nothing(line.roles[line.lead :], APPROVING):
        plainness = {"anyway": Plainness.ANYWAY, "approve": Plainness.ALONE}.get(role, Plainness.WEAK)
        return _Decision(plainness, at, "approve")
    return _Decision(Plainness.SET_OFF if following[0] == "pause" else Plainness.RUNNING_ON, at, "approve")


def _is_plea_or_regret(own: Sequence[OwnLine], at: int) -> bool:
    """ "Please approve" asks somebody else, and "Unfortunately, yes" is no plain yes."""
    line = own[at]
    lead = line.phrases[line.lead or 0]
    above = [*own[at - 1].roles, "pause"] if at and own[at - 1].is_known else []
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


def _approval(lines: list[Line], own: Sequence[OwnLine], at: int) -> Meaning:
    deciding = own[at]
    lead = deciding.lead or 0
    if not _adds_nothing(deciding.roles[lead:], APPROVING):
        remark = Line(deciding.after(lead).lstrip(LEADING_MARKS) or deciding.after(lead), is_remark=True)
        deciding.line.text = tidied(deciding.line.text)[: deciding.phrases[lead].end]
        lines.insert(lines.index(deciding.line) + 1, remark)
    # A "Yes" in a signature must be left over, and so be remembered with it. Else it would approve an empty reply.
    may_approve, following = True, {each.line: each for each in own[at + 1 :]}
    for line in lines[lines.index(deciding.line) + 1 :]:
        if each := following.get(line):
            also = APPROVING if may_approve and not each.is_in_signature else set()
            line.role = Role.ANSWER if _adds_nothing(each.roles, also) else None
        may_approve &= line.quoted or not (line.is_open or line.role == Role.STANDING)
    roles = {role for each in own if each.line.role == Role.ANSWER for role in each.roles}
    if "noted" in roles and roles & APPROVING == {"yes"}:  # "Yes, received."
        return Meaning("unclear", "acknowledgement")
    return Meaning("approve", is_anyway="anyway" in roles)


def _undecided(own: Sequence[OwnLine]) -> Meaning:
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


def _new_text(lines: Sequence[Line], deciding: OwnLine, names: Names) -> str:
    """All that stands between the edit word and the quote, as it was typed, less any signature."""
    body = []
    for at in range(lines.index(deciding.line) + 1, len(lines)):
        if opens_signature(lines, at, names) or (lines[at].quoted and lines[at].role):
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
