"""What changed between two texts, by line and then by word, in time near to linear.

difflib alone is quadratic or worse, so it only gets small stretches. Large ones are first split at the lines that
occur once on each side, as in a patience diff; what is still too large is shown as removed and added whole.
"""

import bisect
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

CONTEXT_LINES = 1
_MOST_PAIRS = 2500
_LONGEST_FOR_DETAIL = 60_000  # Characters of both texts. Past it: no difflib, and whole lines only.
_MOST_LINES_BY_WORD = 40
# A mark of `visible` stays whole. Scripts without spaces are compared by character.
_WORD = re.compile(r"\[[^\[\]]{1,20}\]|[^\W\u2e80-\uffff]+|\s+|.")

Kind = Literal["same", "removed", "added", "skipped"]
Stretch = tuple[bool, list[str], list[str]]  # Whether it changed, then its old and its new items.


class Line(NamedTuple):
    kind: Kind
    pieces: list[tuple[str, bool]]  # Text, and whether it is the part of the line that changed.

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.pieces)


def diff(old: str, new: str) -> list[Line]:
    """Changed lines with a little context. One `skipped` line stands for each run of others."""
    in_detail = len(old) + len(new) <= _LONGEST_FOR_DETAIL
    stretches = _stretches(old.split("\n") if old else [], new.split("\n") if new else [], in_detail)
    lines: list[Line] = []
    for index, (changed, before, after) in enumerate(stretches):
        if changed:
            by_word = in_detail and len(before) == len(after) <= _MOST_LINES_BY_WORD
            lines += _by_word(before, after) if by_word else _whole("removed", before) + _whole("added", after)
            continue
        head = CONTEXT_LINES if index > 0 else 0
        tail = len(after) - (CONTEXT_LINES if index < len(stretches) - 1 else 0)
        if tail - head > 1:
            lines += [*_whole("same", after[:head]), Line("skipped", [("⋯", False)]), *_whole("same", after[tail:])]
        else:
            lines += _whole("same", after)
    return lines


def _whole(kind: Kind, texts: list[str]) -> list[Line]:
    return [Line(kind, [(text, False)]) for text in texts]


def _by_word(old: list[str], new: list[str]) -> list[Line]:
    removed, added = [], []
    for before, after in zip(old, new, strict=True):
        stretches = _stretches(_WORD.findall(before), _WORD.findall(after), True)
        shared = sum(len("".join(words)) for changed, words, _ in stretches if not changed)
        if shared * 3 <= len(after):  # Emphasis would only be noise.
            stretches = [(False, [before], [after])]
        removed.append(Line("removed", [("".join(was), changed) for changed, was, _ in stretches if was]))
        added.append(Line("added", [("".join(now), changed) for changed, _, now in stretches if now]))
    return removed + added


def _stretches(old: list[str], new: list[str], in_detail: bool) -> list[Stretch]:
    found: list[Stretch] = []
    at_old = at_new = 0
    for i, j in _anchors(old, new):
        found += [*_between(old[at_old:i], new[at_new:j], in_detail), (False, [old[i]], [new[j]])]
        at_old, at_new = i + 1, j + 1
    found += _between(old[at_old:], new[at_new:], in_detail)
    filled = (stretch for stretch in found if stretch[1] or stretch[2])
    runs = [(changed, list(run)) for changed, run in groupby(filled, key=lambda stretch: stretch[0])]
    return [(changed, [x for s in run for x in s[1]], [x for s in run for x in s[2]]) for changed, run in runs]


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of the longest run, in order on both sides, of items that each side has once."""
    in_old, in_new = Counter(old), Counter(new)
    place = {item: j for j, item in enumerate(new) if in_old[item] == in_new[item] == 1}
    pairs = [(i, place[item]) for i, item in enumerate(old) if item in place]
    ends: list[tuple[int, int]] = []
    follows: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in pairs:
        length = bisect.bisect(ends, pair[1], key=lambda end: end[1])
        follows[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    run, last = [], ends[-1] if ends else None
    while last:
        run.append(last)
        last = follows[last]
    return run[::-1]


def _between(old: list[str], new: list[str], in_detail: bool) -> Iterator[Stretch]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    yield False, old[:head], new[:head]
    if in_detail and 1 < len(before) * len(after) <= _MOST_PAIRS:
        for tag, i, i_end, j, j_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            yield tag != "equal", before[i:i_end], after[j:j_end]
    else:
        yield True, before, after
    yield False, old[len(old) - tail :], new[len(new) - tail :]


def _shared(old: list[str], new: list[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
