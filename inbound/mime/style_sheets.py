"""Which of a mail's style rules apply to an element. Selectors are followed just far enough to find hidden text."""

import re
from collections.abc import Iterable

from inbound.mime import styles
from inbound.mime.screening import Unreadable
from inbound.mime.styles import Declarations, Look, Seen

MAX_RULES = 2000

_LONGEST_SELECTOR = 300
_MOST_CONDITIONS = 16  # On one name; with more, it is doubted wherever it stands.
_TAG = re.compile(r"[a-z][\w-]*+")
_NAME = re.compile(r"[.#\[][\w-]++")
_ARGUMENT = re.compile(r"\([^()]*+\)|(?<=[\w-])[~|^$*]?=[^\]]*+")
_COMBINATOR = re.compile(r"\s*+([>+~])\s*+|\s++")
_NO_TEXT = re.compile(r"::|:(?:before|after|empty|hover)")


class Sheet:
    """Each rule is filed under the last name in its selector: a tag, .class, #id or [attribute."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self._sure: dict[str, dict[str, str]] = {}
        self._doubtful: dict[str, set[frozenset[str]]] = {}  # The other names that a hiding rule asks for.
        self.mentioned: set[str] = set()
        pieces = re.split(r"([{}])", styles.uncommented("\n".join(blocks)), maxsplit=2 * MAX_RULES + 1)
        if len(pieces) > 4 * MAX_RULES + 1 or sum(piece.count(",") for piece in pieces) > 10 * MAX_RULES:
            raise Unreadable(f"the HTML has more than {MAX_RULES} style rules")
        heads: list[str] = []
        for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
            if brace == "{":
                heads.append(text.rpartition(";")[2])
            elif heads:
                selectors, declared = heads.pop(), styles.declarations(text)
                if heads and "prefers-color-scheme" in heads[-1][:_LONGEST_SELECTOR]:  # Its background changes too.
                    declared = tuple(pair for pair in declared if pair[0] != "color")
                for selector in selectors.split(",") if declared else ():
                    self._file(selector.strip()[-_LONGEST_SELECTOR:], declared, conditional=bool(heads))
        self._filed = self._sure.keys() | self._doubtful.keys()

    def __bool__(self) -> bool:
        return bool(self._filed)

    def _file(self, selector: str, declared: Declarations, conditional: bool) -> None:
        if not selector or selector[0] == "@" or _NO_TEXT.search(selector):
            return
        *outer, last = _COMBINATOR.split(_ARGUMENT.sub("", selector))
        names, tag = _NAME.findall(last), "".join(_TAG.findall(last)[:1]) if _TAG.match(last) else ""
        name = tag + "".join(names[-1:]) or "*"
        if not conditional and selector == name:
            self._sure.setdefault(name, {}).update(declared)
        elif styles.seen(styles.changed(Look(), declared)) != Seen.YES:
            needs = set(names[:-1])
            if outer[-1:] == ["+"] and _TAG.fullmatch(outer[-2]):
                needs.add(f"+{outer[-2]}")
            elif "+" not in outer and "~" not in outer:
                needs.update(found for compound in outer[::2] for found in _NAME.findall(compound))
            conditions = self._doubtful.setdefault(name, set())
            conditions.add(frozenset(needs if len(conditions) < _MOST_CONDITIONS else ()))
            self.mentioned |= needs

    def applying(self, tag: str, own: list[str], around: frozenset[str]) -> tuple[dict[str, str], bool]:
        """What the rules surely declare for an element, and whether some other rule may hide it.

        `own` are the element's names; `around` those of it and its ancestors, and "+tag" for the element before it.
        """
        names = [name for name in ("*", tag, *own, *(tag + name for name in own)) if name in self._filed]
        declared = {key: value for name in names for key, value in self._sure.get(name, {}).items()}
        return declared, any(needs <= around for name in names for needs in self._doubtful.get(name, ()))


def names_of(attributes: dict[str, str]) -> list[str]:
    classes = [f".{name}" for name in attributes.get("class", "").lower().split()]
    return [*(f"[{name}" for name in attributes), *classes, f"#{attributes.get('id', '').lower()}"]
