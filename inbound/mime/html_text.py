"""The text that a person sees in an HTML part, with quoted lines under "> " as in plain text.

It has its own tokenizer because `html.parser` takes quadratic time over broken markup in Pythons that we support.
"""

import functools
import html
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from inbound.mime import styles
from inbound.mime.screening import Unreadable
from inbound.mime.style_sheets import Sheet, names_of
from inbound.mime.styles import Look, Seen

MAX_TAGS = 100_000
MAX_NESTING = 1000

# Whatever is left open runs to the end, as in a browser, so that no position is read twice.
_ATTRIBUTES = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+"""
_TOKEN = re.compile(
    r"([^<]++|<(?![a-z/!?]))"
    rf"|<(script|style|title|textarea|iframe|noembed|noframes)(?=[\s/>]){_ATTRIBUTES}>?(.*?)(?:</\2\s*+>|\Z)"
    rf"|<(/?)([a-z][^\s/>]*+)({_ATTRIBUTES})>?"
    r"|<!--(?:-?>|.*?(?:--!?>|\Z))|<[^>]*+>?",
    re.DOTALL | re.IGNORECASE | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
_LONG_REFERENCE = re.compile(r"&#0*+(\d{0,8})\d*+")
_SPACE = re.compile(r"[ \t\n\f\r]+")
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main"),
    *("nav", "ol", "p", "pre", "section", "summary", "table", "tr", "ul"),
}
_NEVER_SEEN = {"s", "strike", "del", "template", "datalist", "xml", "rp", "desc", "metadata"}
_FALLBACKS = {"noscript", "object", "video", "audio", "canvas", "dialog", "details", "select", "svg"}
_QUOTE_CONTAINER = re.compile(r"yahoo_quoted|protonmail_quote")


@dataclass(frozen=True)
class Shown:
    text: str  # What every mail app shows.
    at_most: str  # With what only some show: tiny, faint, clipped, or hidden on some screens.


class _Element(NamedTuple):
    look: Look
    depth: int  # Of quoting.
    breaks: int  # Around it: 1 for a line of its own, 2 for a paragraph.
    text: str = ""  # What stands for it, if it is void.
    names: frozenset[str] = frozenset()  # Its own and its ancestors', of those that style rules ask for.


class _Page:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pieces: list[str] = []
        self._depth = 0

    def write(self, text: str, depth: int) -> None:
        if self._pieces or text.strip(" "):
            self._pieces.append(text)
            self._depth = depth

    def end_line(self, depth: int) -> None:
        prefix = "> " * min(self._depth if self._pieces else depth, 8)
        self._lines.append(prefix + "".join(self._pieces).strip(" ").replace("  ", " ").replace("\xa0", " ").rstrip())
        self._pieces = []

    def end_block(self, breaks: int, depth: int) -> None:
        if self._pieces:
            self.end_line(depth)
        if breaks == 2 and self._lines and self._lines[-1].strip("> "):
            self.end_line(depth)

    def text(self) -> str:
        self.end_block(1, 0)
        return "\n".join(self._lines).strip("\n")


def visible_text(source: str) -> str:
    """May raise Unreadable."""
    return shown(source).text


def shown(source: str) -> Shown:
    if source.count("<") > MAX_TAGS:
        raise Unreadable(f"the HTML has more than {MAX_TAGS} tags")
    tokens = _TOKEN.findall(source)
    sheet = Sheet(css for _, raw_tag, css, *_ in tokens if raw_tag.lower() == "style")
    text, doubted = _written(tokens, sheet, Seen.YES)
    return Shown(text, _written(tokens, sheet, Seen.PERHAPS)[0] if doubted else text)


def _written(tokens: list[tuple[str, ...]], sheet: Sheet, up_to: Seen) -> tuple[str, bool]:
    """The text, and whether any was left out that some apps show."""
    page, doubted = _Page(), False
    stack = [("", _Element(Look(), 0, 0))]
    open_tags: Counter[str] = Counter()
    known: dict[tuple[str, str, _Element, str], _Element] = {}
    sibling = ""

    def close(tag: str) -> None:
        while open_tags[tag]:
            name, element = stack.pop()
            open_tags[name] -= 1
            if element.breaks and element.look.seen <= up_to:
                page.end_block(element.breaks, stack[-1][1].depth)
            if name == tag:
                return

    for text, _, _, closing, tag, attributes in tokens:
        element, tag = stack[-1][1], tag.lower()
        if "@" in tag:  # An address in angle brackets that the mail app did not escape.
            text = f"<{tag}>"
        elif closing and tag != "br":
            close(tag)
            sibling = tag
        elif tag:
            if stack[-1][0] == tag in ("p", "li", "td") or (stack[-1][0] == "p" and tag in _BLOCKS):
                close(stack[-1][0])
            key = (tag, attributes, stack[-1][1], f"+{sibling}" if sheet.mentioned else "")
            sibling = tag if tag in _VOID else ""
            element = known.get(key) or known.setdefault(key, _element(*key, sheet))
            if tag == "br" and element.look.seen <= up_to:
                page.end_line(element.depth)
            elif element.breaks and element.look.seen <= up_to:
                page.end_block(element.breaks, stack[-1][1].depth)
            text = element.text
            if tag not in _VOID:
                stack.append((tag, element))
                open_tags[tag] += 1
                if len(stack) > MAX_NESTING:
                    raise Unreadable(f"the HTML is nested more than {MAX_NESTING} deep")
        if text and (seen := styles.seen(element.look)) <= up_to:
            _write(page, text, element)
        elif text and seen == Seen.PERHAPS and text.strip():
            doubted = True
    return page.text(), doubted


def _write(page: _Page, text: str, element: _Element) -> None:
    first, *more = text.split("\n") if element.look.keeps_lines else [_SPACE.sub(" ", text)]
    page.write(unescaped(first), element.depth)
    for line in more:
        page.end_line(element.depth)
        page.write(unescaped(line), element.depth)


def unescaped(text: str) -> str:
    """`html.unescape` raises on a number of thousands of digits."""
    return (
        html.unescape(_LONG_REFERENCE.sub(lambda n: n[0] if len(n[0]) < 12 else f"&#0{n[1]}", text))
        if "&" in text
        else text
    )


def _attributes(written: str) -> tuple[dict[str, str], dict[str, str]]:
    """By name, and what `style` declares."""
    given = {name.lower(): unescaped("".join(value)) for name, *value in reversed(_ATTRIBUTE.findall(written))}
    return given, dict(styles.declarations(given.get("style", "")))


_remembered_attributes = functools.lru_cache(512)(_attributes)  # Every quote of a notice has much the same.


def _element(tag: str, attributes: str, parent: _Element, sibling: str, sheet: Sheet) -> _Element:
    given, inline = _remembered_attributes(attributes) if len(attributes) < 500 else _attributes(attributes)
    own = names_of(given) if sheet else []
    names = parent.names | sheet.mentioned.intersection(own)
    ruled, doubtful = sheet.applying(tag, own, names | {sibling}) if sheet else ({}, False)
    older = {"color": given.get("color") or given.get("text"), "background": given.get("bgcolor")}
    style = {name: value.lower()[:40] for name, value in older.items() if value}
    style |= {"white-space": "pre"} if tag == "pre" else {}
    look = styles.changed(parent.look, tuple((style | ruled | inline).items()))
    if tag in _NEVER_SEEN or "hidden" in given:
        look = look._replace(seen=Seen.NO)
    elif doubtful or tag in _FALLBACKS or (ruled.get("display") == "none" and "display" in inline):
        look = look._replace(seen=max(look.seen, Seen.PERHAPS))
    margins = ruled | inline
    spaced = tag == "p" and not margins.get("margin-bottom", margins.get("margin", "")).startswith(("0", ".0"))
    breaks = (
        2 if spaced and "Mso" not in given.get("class", "") else int(tag in _BLOCKS or inline.get("display") == "block")
    )
    # Gmail's indent button makes a blockquote without a bar.
    indented = "40px" in inline.get("margin", "") and "type" not in given and "class" not in given
    quotes = (tag == "blockquote" and not indented) or (
        tag == "div" and _QUOTE_CONTAINER.search(given.get("class", ""))
    )
    return _Element(look, parent.depth + bool(quotes), breaks, _stand_in(tag, given), names)


def _stand_in(tag: str, given: dict[str, str]) -> str:
    """Cells are set apart, and some apps send an emoji as a picture of it."""
    picture = given.get("alt", "") if tag == "img" else ""
    is_emoji = 0 < len(picture) < 5 and not any(c.isascii() or c.isalnum() for c in picture)
    return " " if tag in ("td", "th") else picture if is_emoji else ""
