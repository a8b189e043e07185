"""The closed grammar: what the writer's own lines answer. Whatever it does not know is unclear."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from inbound.replies import lexicon, signatures
from inbound.replies.names import Names
from inbound.replies.scanning import LONGEST_LINE, Phrase, scan
from inbound.replies.words import has_ink, tidied, words_of

_MOST_OPENING_LINES = 12
_MOST_CLOSING_LINES = 40
_DECIDING = {"approve", "yes", "reject", "no", "edit"}
_CLOSING = {"courtesy", "object", "name", "pause"}
_AFTER_APPROVAL = _CLOSING | {"approve", "yes", "praise", "noted", "please", "greeting", "joiner"}
_WITHIN_REJECTION = {"reject", "no", "object", "courtesy", "noted", "please", "name", "regret"}


@dataclass(frozen=True)
class Meaning:
    answer: str  # approve, reject, edit or unclear
    cause: str = ""  # Why it is unclear.
    text: str = ""  # A rejection's reason, an edit's new text, or the words that were not understood.


def meaning_of(own: Sequence[str], names: Names, known_signatures: Collection[str] = ()) -> Meaning:
    """`own` is less any stock signature. `known_signatures` holds keys: see signatures.key."""
    lines = _trimmed(signatures.less_known(_trimmed(own), known_signatures))
    opening: list[Phrase] = []
    for at, line in enumerate(lines[: 2 * _MOST_OPENING_LINES]):
        if line.strip() == "--":
            break
        phrases = scan(line, names)
        for place, phrase in enumerate(phrases):
            if phrase.role == "unknown":
                return _unclear(lines[at:])
            if phrase.role in _DECIDING:
                return _decided(lines[at:], opening + phrases[:place], phrases[place:], names)
        opening += [*phrases, Phrase("pause", 0, 0)]
    if any(phrase.role == "regret" for phrase in opening):
        return _unclear(lines)
    if {phrase.role for phrase in opening} <= {"pause", "name"}:
        return Meaning("unclear", "empty")
    return Meaning("unclear", "acknowledgement", "\n".join(lines))


def _trimmed(lines: Sequence[str]) -> Sequence[str]:
    written = [at for at, line in enumerate(lines) if has_ink(line)]
    return lines[written[0] : written[-1] + 1] if written else []


def _unclear(lines: Sequence[str], cause: str = "not-understood") -> Meaning:
    asks = "?" in tidied(lines[0][:LONGEST_LINE])
    return Meaning("unclear", "question" if asks else cause, "\n".join(lines).strip())


def _decided(lines: Sequence[str], before: list[Phrase], phrases: list[Phrase], names: Names) -> Meaning:
    """The first of `lines` holds `phrases`, and the first of those is the decision."""
    if phrases[0].role == "edit":
        return _edit(lines, phrases)
    if phrases[0].role in ("reject", "no"):
        return _rejection(lines, phrases, names)
    led_by = [phrase.role for phrase in before if phrase.role != "pause"]
    is_one_word = " " not in tidied(lines[0])[phrases[0].start : phrases[0].end]
    is_plea = (before and before[-1].role == "please") or ("please" in led_by and is_one_word)
    if is_plea or "regret" in led_by:  # "Please approve" asks somebody else.
        return _unclear(lines)
    roles = [phrase.role for phrase in phrases]
    if not _adds_nothing(roles):
        return _unclear(lines, "extra-text")
    extra = None
    for at in range(1, len(lines)):
        more = [phrase.role for phrase in scan(lines[at], names)] if at < _MOST_CLOSING_LINES else ["unknown"]
        if not _adds_nothing(more):
            extra = at
            break
        roles += more
    if "approve" not in roles and "noted" in roles + [phrase.role for phrase in before]:  # "Yes, received."
        return _unclear(lines, "acknowledgement")
    if extra is None:
        return Meaning("approve")
    if (start := signatures.start_of(lines, extra, names)) is not None:
        return Meaning("unclear", "signature", "\n".join(lines[start:]).strip())
    return _unclear(lines[extra:], "extra-text")


def _adds_nothing(roles: list[str]) -> bool:
    dangles = [role for role in roles if role != "pause"][-1:] == ["joiner"]
    # In "Send it morning" and "Send team" the last word greets nobody.
    runs_on = any(role in ("approve", "yes", "object") and then == "greeting" for role, then in pairwise(roles))
    return _AFTER_APPROVAL.issuperset(roles) and not dangles and not runs_on


def _rejection(lines: Sequence[str], phrases: list[Phrase], names: Names) -> Meaning:
    line, decision = tidied(lines[0]), phrases[0]
    beyond = next((phrase for phrase in phrases if phrase.role not in _WITHIN_REJECTION), None)
    if beyond and beyond.role != "pause" and not _is_reason(line[beyond.start :], decision):
        return _unclear(lines)
    after = [line[beyond.start :] if beyond else "", *lines[1:]]
    reason = "\n".join(_less_closing(after, names)).lstrip(" \n\t.,!;:-–—、。*_\"'”」)").strip()
    # "No, go ahead" and "No, that's fine" answer a question that nobody asked.
    contrary = {"approve", "yes"} | ({"praise"} if decision.role == "no" else set())
    clause: list[str] = []
    for phrase in scan(reason.partition("\n")[0], names):
        if phrase.role == "pause":
            break
        clause.append(phrase.role)
    if (contrary.intersection(clause) and "unknown" not in clause) or (beyond and after[0].lstrip(".!")[:1] == "?"):
        return _unclear(lines)
    return Meaning("reject", text=reason)


def _is_reason(rest: str, decision: Phrase) -> bool:
    """Whether words that follow a rejection with no pause give its reason, and do not change what it says."""
    words = words_of(rest[:LONGEST_LINE])
    if lexicon.phrases("because").at(words, 0):
        return True
    is_spaced = words[0].bare.isascii() and words[0].is_text
    return decision.role == "reject" and is_spaced and "?" not in rest and not lexicon.phrases("hedge").at(words, 0)


def _less_closing(lines: Sequence[str], names: Names) -> Sequence[str]:
    end = len(_above_delimiter(lines))
    while (
        end
        and len(lines) - end < _MOST_CLOSING_LINES
        and _CLOSING.issuperset(p.role for p in scan(lines[end - 1], names))
    ):
        end -= 1
    return lines[:end]


def _above_delimiter(lines: Sequence[str]) -> Sequence[str]:
    return lines[: next((at for at, line in enumerate(lines) if line.strip() == "--"), len(lines))]


def _edit(lines: Sequence[str], phrases: list[Phrase]) -> Meaning:
    """The word stands alone, or before a colon. The new text is kept as it was typed."""
    first = ""
    if not {phrase.role for phrase in phrases[1:]} <= {"pause", "please"}:
        if tidied(lines[0])[phrases[1].start] != ":":
            return _unclear(lines)
        first = re.split("[:：﹕︓]", lines[0], maxsplit=1)[-1].lstrip()
    text = list(_trimmed(_above_delimiter([first, *lines[1:]])))
    while text and (signatures.is_delimiter(text[-1]) or not has_ink(text[-1])):
        text.pop()
    return Meaning("edit", text="\n".join(map(str.rstrip, text))) if text else Meaning("unclear", "edit-empty")
