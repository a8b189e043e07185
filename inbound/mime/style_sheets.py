"""Works out which of a mail's style rules apply to an element, just far enough to find hidden text.

A "name" here is a tag, a ".class", an "#id" or an "[attribute". A rule is sure if its selector is one name, such as
"p" or "p.note". Any other rule may or may not apply in a given mail app, so it can only make text doubtful.
"""

import re
from collections.abc import Iterable, Mapping

from inbound.mime import css, styles
from inbound.mime.css import MAX_RULES, Declarations
from inbound.mime.screening import Unreadable
from inbound.mime.styles import Look, Seen

_MOST_SELECTORS = 10 * MAX_RULES
_LONGEST_SELECTOR = 300
_MOST_CONDITIONS = 16  # A name with more doubtful rules than this is doubted wherever it stands.
_TAG = re.compile(r"[a-z][\w-]*+")
_NAME = re.compile(r"[.#\[][\w-]++")
_ARGUMENT = re.compile(r"\([^()]*+\)|(?<=[\w-])[~|^$*]?=[^\]]*+")
_COMBINATOR = re.compile(r"\s*+([>+~])\s*+|\s++")
_SELECTS_NO_TEXT = re.compile(r"::|:(?:before|after|empty|hover)")


class Sheet:
    """All the style rules of one mail, each filed under the last name in its selector."""

    def __init__(self, sources: Iterable[str]) -> None:
        self._sure: dict[str, dict[str, str]] = {}
        self._doubtful: dict[str, set[frozenset[str]]] = {}  # For each hiding rule, the other names that it needs.
        self.needed_names: set[str] = set()  # All that any doubtful rule needs.
        rules = [rule for source in sources for rule in css.rules_in(source)]
        if len(rules) > MAX_RULES or sum(rule.selectors.count(",") for rule in rules) > _MOST_SELECTORS:
            raise Unreadable(f"the HTML has more than {MAX_RULES} style rules")
        for selectors, declarations, inside in rules:
            if inside and "prefers-color-scheme" in inside[:_LONGEST_SELECTOR]:
                # White text for dark mode hides nothing, because the background changes with it.
                declarations = tuple((name, value) for name, value in declarations if name != "color")
            for selector in selectors.split(",") if declarations else ():
                self._file(selector.strip()[-_LONGEST_SELECTOR:], declarations, is_nested=inside is not None)
        self._filed = self._sure.keys() | self._doubtful.keys()

    def __bool__(self) -> bool:
        return bool(self._filed)

    def _file(self, selector: str, declarations: Declarations, is_nested: bool) -> None:
        if not selector or selector[0] == "@" or _SELECTS_NO_TEXT.search(selector):
            return
        *outer, last = _COMBINATOR.split(_ARGUMENT.sub("", selector))
        names, tag = _NAME.findall(last), _TAG.match(last)
        name = (tag[0] if tag else "") + "".join(names[-1:]) or "*"
        if not is_nested and selector == name:
            self._sure.setdefault(name, {}).update(declarations)
        elif styles.text_seen(styles.look_of(Look(), declarations)) != Seen.YES:
            needs = set(names[:-1])
            if outer[-1:] == ["+"] and _TAG.fullmatch(outer[-2]):
                needs.add(f"+{outer[-2]}")
            elif "+" not in outer and "~" not in outer:
                needs.update(found for compound in outer[::2] for found in _NAME.findall(compound))
            conditions = self._doubtful.setdefault(name, set())
            conditions.add(frozenset(needs if len(conditions) < _MOST_CONDITIONS else ()))
            self.needed_names |= needs

    def applying_to(self, tag: str, own: list[str], around: frozenset[str]) -> tuple[dict[str, str], bool]:
        """Returns what the sure rules declare for an element, and whether a doubtful rule may hide it.

        `own` holds the element's names. `around` holds those of the element and its ancestors, and "+tag" for the
        element just before it.
        """
        names = [name for name in ("*", tag, *own, *(tag + name for name in own)) if name in self._filed]
        declared = {key: value for name in names for key, value in self._sure.get(name, {}).items()}
        return declared, any(needs <= around for name in names for needs in self._doubtful.get(name, ()))


def names_of(attributes: Mapping[str, str]) -> list[str]:
    """Returns the names, other than its tag, by which a selector can pick an element."""
    classes = [f".{name}" for name in attributes.get("class", "").lower().split()]
    return [*(f"[{name}" for name in attributes), *classes, f"#{attributes.get('id', '').lower()}"]
