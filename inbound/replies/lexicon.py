"""All that the files in languages/ say, as one table of phrases and a few patterns. No reply declares its language."""

import functools
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from inbound.replies.words import Word, folded, tidied, words_of

# Where two phrases are spelled alike, the earlier role wins, and the cautious ones come first.
ROLES = (
    *("neither", "reject", "no", "edit", "regret", "noted", "praise", "please", "greeting", "courtesy", "joiner"),
    *("anyway", "approve", "consent", "yes"),
)
_PIECE = re.compile(r"[()\[\]|]|[^()\[\]|]+")


@dataclass
class Phrases:
    """A tree of words. A writer may leave accents out, but not put others: "dừng" (stop) is not "đúng" (right)."""

    following: dict[str, "Phrases"] = field(default_factory=dict)
    endings: list[tuple[str, tuple[frozenset[str], ...]]] = field(default_factory=list)

    def add(self, role: str, words: Sequence[Word]) -> None:
        node = self
        for word in words:
            node = node.following.get(word.bare) or node.following.setdefault(word.bare, Phrases())
        node.endings.append((role, tuple(word.accents for word in words)))

    def longest(self, words: Sequence[Word], start: int) -> tuple[str, int]:
        """The role of the longest phrase that starts here, and where it ends; ("", start) if none does."""
        node, found = self, ("", start)
        for end in range(start + 1, len(words) + 1):
            if words[end - 1].bare not in node.following:
                break
            node = node.following[words[end - 1].bare]
            if node.endings and (role := node._role(tuple(word.accents for word in words[start:end]))):
                found = (role, end)
        return found

    def _role(self, typed: tuple[frozenset[str], ...]) -> str:
        """With its accents, "cho gửi" lets it go. Without any, it may as well be "chờ gửi", which holds it back."""
        fitting = [(role, accents) for role, accents in self.endings if all(map(frozenset.issubset, typed, accents))]
        exact = [ending for ending in fitting if ending[1] == typed and any(typed)]
        return (exact or fitting)[0][0] if fitting else ""

    def at(self, words: Sequence[Word], start: int) -> bool:
        return bool(self.longest(words, start)[0])

    def among(self, words: Sequence[Word]) -> bool:
        return any(word.bare in self.following and self.at(words, at) for at, word in enumerate(words))


@functools.cache
def _languages() -> list[dict[str, Any]]:
    paths = sorted(files("inbound.replies").joinpath("languages").iterdir(), key=lambda path: path.name)
    return [tomllib.loads(path.read_text("utf-8")) for path in paths if path.name.endswith(".toml")]


def entries(table: str, key: str) -> list[str]:
    return [entry for language in _languages() for entry in language.get(table, {}).get(key, ())]


def tables(name: str) -> list[dict[str, Any]]:
    """That table of each language."""
    return [language.get(name, {}) for language in _languages()]


def any_of(table: str, *keys: str) -> str:
    """A regular expression for tidied text."""
    return "(?:" + "|".join(dict.fromkeys(tidied(entry) for key in keys for entry in entries(table, key))) + ")"


@functools.cache
def phrases(*roles: str) -> Phrases:
    tree = Phrases()
    for role in roles:
        for pattern in entries("phrases", role):
            for words in _choices(iter(_PIECE.findall(tidied(pattern)))):
                tree.add(role, words)
    return tree


def _choices(pieces: Iterator[str]) -> list[tuple[Word, ...]]:
    """Every phrase that `a (b|c) [d]` stands for."""
    finished: list[tuple[Word, ...]] = []
    growing: list[tuple[Word, ...]] = [()]
    for piece in pieces:
        if piece in ")]":
            break
        if piece == "|":
            finished, growing = finished + growing, [()]
            continue
        tails: Iterable[tuple[Word, ...]] = [tuple(words_of(piece))]
        if piece in "([":
            tails = _choices(pieces) + ([()] if piece == "[" else [])
        growing = [head + tail for head in growing for tail in tails]
    return finished + growing


@functools.cache
def spellings() -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    for language in _languages():
        for name, others in language.get("spellings", {}).items():
            found[folded(name)[0]] += others.split()
    return dict(found)
