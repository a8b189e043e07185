"""Reads a mail's CSS into rules and declarations, within limits. tinycss2 does the tokenising."""

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import tinycss2
from tinycss2.ast import CurlyBracketsBlock, HashToken, IdentToken, Node

from inbound.mime.screening import Unreadable

MAX_RULES = 2000
# tinycss2 is costly per token: 400 KB of "(" takes it 1.8 s and 100 MB. Punctuation and gaps are counted because they
# bound the number of tokens, while an embedded picture or font has few of them.
MAX_PUNCTUATION = 100_000

_PUNCTUATION = re.compile(r"\s++|[^\w\s]")
_LONGEST_VALUE = 200
_LONGEST_CACHED = 2000
_WANTED_PROPERTY = re.compile(
    r"display|visibility|opacity|color|background(?:-color)?|font(?:-size)?|text-decoration(?:-line)?"
    r"|(?:max-)?(?:height|width)|overflow(?:-[xy])?|left|right|top|text-indent|margin(?:-left|-top|-bottom)?"
    r"|clip(?:-path)?|transform|mso-hide|white-space|content-visibility|-webkit-text-fill-color|filter"
)

Declarations = tuple[tuple[str, str], ...]
"""Pairs of a property and its value, in lower case. Only properties that bear on visibility or spacing are kept."""


class Rule(NamedTuple):
    selectors: str  # All that stands before the "{", such as "p, .note" or "@media print".
    declarations: Declarations
    inside: str | None  # The `selectors` of the rule that this one is nested in.


def check_size(sources: Collection[str]) -> None:
    """Raises Unreadable if all of one mail's CSS would cost too much to parse. Call it before parsing."""
    if sum(map(len, sources)) <= MAX_PUNCTUATION:
        return
    marks = (mark for source in sources for mark in _PUNCTUATION.finditer(source))
    if next(itertools.islice(marks, MAX_PUNCTUATION, None), None):
        raise Unreadable(f"the CSS has more than {MAX_PUNCTUATION} punctuation marks and gaps")


def rules_in(sheet: str) -> tuple[Rule, ...]:
    """Returns the rules of a style sheet, nested ones too. May raise Unreadable."""
    return _cached_sheet(sheet) if len(sheet) <= _LONGEST_CACHED else _parse_sheet(sheet)


def declarations_in(style: str) -> Declarations:
    """Returns the declarations of a style attribute. May raise Unreadable."""
    return _cached_style(style) if len(style) <= _LONGEST_CACHED else _parse_style(style)


def _parse_sheet(sheet: str) -> tuple[Rule, ...]:
    rules: list[Rule] = []
    with _tokens_of(sheet) as tokens:
        _collect_rules(tokens, rules, inside=None)
    return tuple(rules)


def _parse_style(style: str) -> Declarations:
    with _tokens_of(style) as tokens:
        return _declarations(tokens)


# Every reply quotes the same styles of our notice.
_cached_sheet = functools.lru_cache(16)(_parse_sheet)
_cached_style = functools.lru_cache(512)(_parse_style)


@contextlib.contextmanager
def _tokens_of(source: str) -> Iterator[list[Node]]:
    """Python refuses a number of more than 4,300 digits, and tinycss2 writes nested brackets out by recursion."""
    try:
        yield tinycss2.parse_component_value_list(source, skip_comments=True)
    except (ValueError, RecursionError):
        raise Unreadable("the CSS has a number that is too long, or is nested too deeply") from None


def _collect_rules(tokens: list[Node], rules: list[Rule], inside: str | None) -> None:
    for head, block in _statements(tokens):
        if block is not None:
            selectors = _text(head)
            rules.append(Rule(selectors, _declarations(block.content), inside))
            _collect_rules(block.content, rules, inside=selectors)


def _declarations(tokens: list[Node]) -> Declarations:
    """The last declaration of a property wins, whether or not an earlier one is `!important`."""
    found = {}
    for head, block in _statements(tokens):
        if block is None:
            name, _, value = _text(head).partition(":")
            value = value.replace("!important", "").strip()
            if value and _WANTED_PROPERTY.fullmatch(name.strip()):
                found[name.strip()] = value[:_LONGEST_VALUE]
    return tuple(found.items())


def _statements(tokens: list[Node]) -> Iterator[tuple[list[Node], CurlyBracketsBlock | None]]:
    """Yields the tokens up to each ";" or "{...}", with that block if there is one.

    tinycss2's own declaration parser drops "dis/**/play: none", as a browser does. But a mail app that strips comments
    first obeys it, so it must be kept.
    """
    head: list[Node] = []
    for token in tokens:
        if isinstance(token, CurlyBracketsBlock):
            yield head, token
            head = []
        elif token == ";":
            yield head, None
            head = []
        elif token not in ("<!--", "-->"):
            head.append(token)
    yield head, None


def _text(tokens: Iterable[Node]) -> str:
    """Writes tokens out in lower case, with the escapes in names resolved."""
    return "".join(map(_text_of_token, tokens)).lower()


def _text_of_token(token: Node) -> str:
    if isinstance(token, HashToken):
        return f"#{token.value}"
    return str(token.value if isinstance(token, IdentToken) else token.serialize())
