"""The banners and footers that mail gateways put around a reply, and around the notice that it quotes.

They stand only at the edges. One that is no stock banner is learned as a signature is.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

from inbound.replies import conditions, signatures
from inbound.replies.quotes import Layout, is_last_line, is_marker
from inbound.replies.words import has_ink

_MOST_LINES = 60


def less_known(layout: Layout, known: Collection[str]) -> Layout:
    """`known` holds keys: see signatures.key."""
    if not known:
        return layout
    before, notice, after = _around_notice(layout.quote)
    before, after = ([] if signatures.key("\n".join(edge)) in known else edge for edge in (before, after))
    own = list(signatures.less_known(layout.own, known))
    spelled = itertools.accumulate(signatures.key(line) for line in own[:_MOST_LINES])
    top = max((at for at, key in enumerate(spelled, 1) if key in known), default=0)
    return replace(layout, own=own[top:], quote=[*before, *notice, *after])


def less_likely(layout: Layout) -> tuple[Layout, list[str]]:
    """The layout without what reads as a gateway's, and each such block."""
    before, notice, after = _around_notice(layout.quote)
    own = _paragraphs(layout.own)
    top = _run(own)
    bottom = len(own) - _run(own[top + 1 :][::-1])
    blocks = [_lines(own[:top]), _lines(own[bottom:])]
    for edge in (before, after):
        if 0 < len(found := _paragraphs(edge)) == _run(found):
            blocks.append(edge.copy())
            edge.clear()
    rest = replace(layout, own=_lines(own[top:bottom]), quote=[*before, *notice, *after])
    return rest, ["\n".join(block).strip() for block in blocks if block]


def _around_notice(quote: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    marked = [at for at, line in enumerate(quote) if is_marker(line)]
    start = marked[0] if marked and not is_last_line(quote[marked[0]]) else 0
    end = marked[-1] + 1 if marked and is_last_line(quote[marked[-1]]) else len(quote)
    return list(quote[:start]), list(quote[start:end]), list(quote[end:])


def _paragraphs(lines: Sequence[str]) -> list[list[str]]:
    return [list(group) for written, group in itertools.groupby(lines, has_ink) if written]


def _lines(paragraphs: Sequence[Sequence[str]]) -> list[str]:
    return [line for paragraph in paragraphs for line in (*paragraph, "")]


def _run(paragraphs: Sequence[Sequence[str]]) -> int:
    """How many of these, from the first on, make up a banner or a footer."""
    count = size = 0
    for paragraph in paragraphs[:_MOST_LINES]:
        size += sum(map(len, paragraph))
        if size > signatures.MAX_CHARACTERS or not conditions.may_continue_boilerplate(paragraph):
            break
        count += 1
    return count if conditions.is_boilerplate(_lines(paragraphs[:count])) else 0
