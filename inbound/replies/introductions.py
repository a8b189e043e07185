"""The lines that mail apps and gateways put around a quote: "On … wrote:", a From: block, a warning banner.

Whatever is taken for one of these is not read, so each is matched narrowly enough that a condition cannot pass for it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from inbound.replies import lexicon
from inbound.replies.lexicon import any_of
from inbound.replies.words import LINK, tidied, words_of


class Line(NamedTuple):
    text: str  # Without its quote marks.
    quoted: bool


_LONGEST = 400
_MOST_BLOCK_LINES = 24
_DATED = re.compile(r"\d:\d\d|(?<!\d)(?:19|20)\d\d(?!\d)|\d[./-]\d\d?[./-]\d")
_ATTRIBUTION = re.compile(
    rf"(?:-+ ?)?{any_of('layout', 'attribution')} ?(?::|-+)"
    r"|(?:[^\W\d]{1,9}[.,]{0,2} ){0,2}\d{1,4}[./ -].*\d[:.]\d\d.*@.*:",  # In any language: date, time, address.
    re.IGNORECASE,
)
_WHO = r"(?:\"?(?:[A-Z][\w.]*+ ?){1,4}+\"? ?(?:<[^<>\s]+>)?|<?[^<>\s@]+@[^<>\s@]+>?)"
_UNDATED = re.compile(rf"{_WHO} ?(?i:{any_of('layout', 'wrote')}) ?:")
SEPARATOR = re.compile(rf"(?<!-)-{{2,}}+ ?{any_of('layout', 'original')} ?-{{2,}}+", re.IGNORECASE)
_FORWARDED = re.compile(rf"-* ?{any_of('layout', 'forwarded')} ?(?:-+|:)", re.IGNORECASE)
_RULE = re.compile(r"[-_=—─]{5,}")
_LABELS = "|".join(f"(?P<{key}>{any_of('layout', key)})" for key in ("from", "date", "to", "subject", "other_labels"))
_LABEL = re.compile(rf"\*{{0,2}}(?:{_LABELS})\*{{0,2}} ?:", re.IGNORECASE)
_SUBJECT_LABEL = re.compile(rf"{any_of('layout', 'subject')} ?:", re.IGNORECASE)
_CODE_END = re.compile(r"[0-9A-Z]{4}\]")
_AFTER_CODE = re.compile(r"-[0-9A-Z]{4}\]\s*+\w")
_BANNER_FRAME = re.compile(r"ZjQcmQRYFpfptBanner(?:Start|End)|[\W_]*")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++")


def _text(lines: Sequence[Line], at: int) -> str:
    return tidied(lines[at].text[: 4 * _LONGEST]).strip() if at < len(lines) else ""


def next_written(lines: Sequence[Line], at: int) -> int:
    while at < len(lines) and not _text(lines, at):
        at += 1
    return at


def opens_forward(line: Line) -> bool:
    return len(line.text) < _LONGEST and bool(_FORWARDED.fullmatch(tidied(line.text).strip()))


def after_introduction(lines: Sequence[Line], start: int) -> int:
    """Where the introduction of a quote that starts here ends; `start` if none does."""
    separated = bool(SEPARATOR.fullmatch(_text(lines, start)))
    at = next_written(lines, start + 1) if separated or _RULE.fullmatch(_text(lines, start)) else start
    end = _after_block(lines, at) or _after_attribution(lines, at)
    return end or (at if separated else start)


def _after_attribution(lines: Sequence[Line], start: int) -> int | None:
    pieces: list[str] = []
    for at in range(start, start + 4):
        if not (piece := _text(lines, at)) or len(piece) > _LONGEST or lines[at].quoted != lines[start].quoted:
            return None
        # Gmail breaks the line inside the angle brackets.
        pieces.append(pieces.pop() + piece if pieces and pieces[-1].endswith("<") else piece)
        if len(pieces) == 1 and piece.endswith(":") and _UNDATED.fullmatch(pieces[0]):
            return None if _hedges(pieces[0]) else at + 1
        if _is_attribution(pieces):
            # A line above a whole attribution is the writer's, however well it would fit.
            above = len(pieces) > 1 and (_is_attribution(pieces[1:]) or _is_attribution(pieces[-1:]))
            is_short = len(pieces) > 1 and len(pieces[0]) < 25
            return None if above or is_short or _hedges(" ".join(pieces)) else at + 1
    return None


def _is_attribution(pieces: list[str]) -> bool:
    if not pieces[-1].endswith((":", "-")) or len(whole := LINK.sub("", " ".join(pieces))) > _LONGEST:
        return False
    return bool(_DATED.search(whole) and _ATTRIBUTION.fullmatch(whole))


def _hedges(text: str) -> bool:
    return lexicon.phrases("hedge").among(words_of(_ADDRESS.sub("", LINK.sub("", text))))


def _after_block(lines: Sequence[Line], start: int) -> int | None:
    """From:, Sent:, To: and Subject:, in any order. Samsung runs them into one line, and long ones wrap."""
    seen: set[str | None] = set()
    end, subject_open = start, False
    for at in range(start, min(start + _MOST_BLOCK_LINES, len(lines))):
        if not (text := _text(lines, at)):
            continue
        label = _LABEL.match(text)
        role = label.lastgroup if label else None
        if lines[at].quoted != lines[start].quoted or _AFTER_CODE.search(text):
            break
        if label and (role == "other_labels" or role not in seen) and (seen or role in ("from", "date", "subject")):
            seen.add(role)
        elif not (seen and at == end and _goes_on(lines, at, subject_open)):
            break
        if role == "subject" or (role in ("from", None) and _SUBJECT_LABEL.search(text)):
            seen |= {"subject"} if role == "subject" else {"subject", "date"}
            subject_open = True
        subject_open = subject_open and not _CODE_END.search(text)
        end = at + 1
    has_address = any("@" in line.text for line in lines[start:end])
    return end if "from" in seen and (len(seen) > 2 or has_address) and ("subject" in seen or len(seen) > 2) else None


def _goes_on(lines: Sequence[Line], at: int, subject_open: bool) -> bool:
    if subject_open:
        return any(_CODE_END.search(_text(lines, later)) for later in range(at, at + 3))
    return "@" in lines[at].text and len(lines[at - 1].text) > 40 and not _CODE_END.search(lines[at - 1].text)


def after_banner(lines: Sequence[Line], start: int) -> int:
    """Where a gateway's "this came from outside" warning that starts here ends; `start` if none does."""
    end, warned, mid_sentence = start, False, False
    for at in range(start, min(start + _MOST_BLOCK_LINES, len(lines))):
        if lines[at].quoted != lines[start].quoted or len(lines[at].text) > 2 * _LONGEST:
            break
        text = _ADDRESS.sub("", LINK.sub("", _text(lines, at)))
        if _BANNER_FRAME.fullmatch(text):
            end = at + 1 if warned and text else end
            mid_sentence = False
            continue
        words = [word for word in words_of(text) if word.is_text]
        follows = mid_sentence or (warned and at == end and len(words) > 3)
        if not (follows or lexicon.phrases("banner_opens").at(words, 0)):
            break
        # Letter by letter, 送らないでください is made of a banner's words.
        if 2 * lexicon.phrases("approve", "yes", "reject", "no").longest(words, 0)[1] >= len(words):
            break
        # All that a banner has beyond the usual words is the organisation's name.
        others = [word for word in words if word.bare not in lexicon.banner_words()]
        if len(others) > min(3, len(words) // 4) or not all(text[word.start].isupper() for word in others):
            break
        if lexicon.phrases("hedge", "reject").among(others) or lexicon.phrases("instruction").among(words):
            break
        warned = warned or lexicon.phrases("banner_about").among(words)
        end, mid_sentence = at + 1 if warned else end, len(text) > 50 and text[-1].isalnum()
    return end
