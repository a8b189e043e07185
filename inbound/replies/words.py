"""Text as words to compare, whatever its case, width or accents."""

import functools
import re
import unicodedata
from typing import NamedTuple

STOP_SIGNS = "👎❌❎🚫⛔🛑✋🙅✖✗✘"

# Scripts that are written without spaces, or whose spacing varies: each character is a word.
_UNSPACED = "\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f])"
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}++(?:['’]{_LETTER}++)*+|[:;]-?\)|:-?[(/|](?![\w/])|-_-|\.{{2,}}+|\S")
_JOINING_HYPHEN = re.compile(r"(?<=[^\W\d_])-(?=[^\W\d_])")
_NO_INK = re.compile("[\xad\u034f\u200b-\u200f\u2060\ufe0e\ufe0f\ufeff\U0001f3fb-\U0001f3ff]")
_LIGATURE = re.compile("[\ufdfa\ufdfb]")  # Each would grow to as many as 18 letters.
_ACCENT = re.compile("[\u0300-\u036f]")
_LINK_CHARACTERS = r"(?:[!#-;=?-Z\\^-~]++|\[[!-Z^-~]{0,20}\])*+"
LINK = re.compile(rf"(?:https?://|mailto:|tel:|cid:){_LINK_CHARACTERS}")
# What converters and link scanners add beside a link: [3], [signoff.example].
_LINK_NOTE = re.compile(r"\[(?:\d{1,2}|[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,5})\]")
_NO_LETTER = re.compile(rf"[^\w\n{STOP_SIGNS}]+|_+")


class Word(NamedTuple):
    bare: str  # Lower case, without accents.
    accents: frozenset[str]
    start: int  # In the tidied line.
    end: int

    @property
    def is_text(self) -> bool:
        return self.bare[:1].isalnum()


def tidied(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", _LIGATURE.sub("\ufffd", _NO_INK.sub("", text)))


def words_of(line: str) -> list[Word]:
    """Of a tidied line. Each sign is a word too."""
    return [Word(*folded(word[0]), *word.span()) for word in _WORD.finditer(_JOINING_HYPHEN.sub(" ", line))]


@functools.lru_cache(8192)
def folded(word: str) -> tuple[str, frozenset[str]]:
    word = word.casefold()
    if len(word) > 1:
        word = word.replace("'", "").replace("’", "")
    if not word[0].isalpha():
        return word, frozenset()
    spread = unicodedata.normalize("NFD", word)
    accents = frozenset(_ACCENT.findall(spread)) | ({"đ"} & set(word))
    return unicodedata.normalize("NFC", _ACCENT.sub("", spread)).replace("đ", "d"), accents


def letters(text: str) -> str:
    """What is left of text however it is wrapped, converted, or has its links rewritten. Line ends stay."""
    return _NO_LETTER.sub("", _LINK_NOTE.sub("", LINK.sub("", tidied(text).casefold())))


def has_ink(text: str) -> bool:
    return bool(tidied(text).strip())
