"""Whether text that comes with an approval could qualify it. Such text is never remembered as meaning nothing."""

import re
from collections.abc import Iterator, Sequence

from inbound.replies import lexicon
from inbound.replies.words import LINK, STOP_SIGNS, Word, tidied, words_of

_WRAPPED = 55  # A line this long that has no full stop goes on in the next.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=。)")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++")
_AMOUNT = re.compile(
    r"[$€£¥₫₩] ?\d|\d ?(?:[$€£¥₫₩円元원%]|万円|(?:usd|eur|euros?|dollars?|gbp|jpy|yen|vnd|đồng|triệu)\b)", re.I
)


def in_signature(lines: Sequence[str]) -> bool:
    """A legal footer is full of "if" and "not", which are let pass in its own sentences alone."""
    sentences = list(_sentences(lines))
    has_footer = _speaks_of_itself(sentences)
    return any(_qualifies(text, words, has_footer and _is_on_topic(words)) for text, words in sentences)


def is_boilerplate(lines: Sequence[str]) -> bool:
    """Whether this is what a mail gateway adds: it speaks of the mail's origin, safety or secrecy, and nothing else."""
    sentences = list(_sentences(lines))
    return _speaks_of_itself(sentences) and all(_belongs(text, words) for text, words in sentences)


def may_continue_boilerplate(lines: Sequence[str]) -> bool:
    return all(_belongs(text, words) for text, words in _sentences(lines))


def _belongs(text: str, words: Sequence[Word]) -> bool:
    on_topic = _is_on_topic(words)
    is_heading = all(text[word.start].isupper() or word.bare.isdigit() for word in words)
    decides = lexicon.phrases("approve", "yes", "no", "edit").longest(words, 0)[1] == len(words) > 0
    is_known = on_topic or all(word.bare in lexicon.banner_words() for word in words)
    return (is_known or is_heading) and not decides and not _qualifies(text, words, on_topic)


def _speaks_of_itself(sentences: Sequence[tuple[str, Sequence[Word]]]) -> bool:
    return all(any(lexicon.phrases(role).among(words) for _, words in sentences) for role in ("this_mail", "states"))


def _is_on_topic(words: Sequence[Word]) -> bool:
    return lexicon.phrases("disclaimer", "banner_about", "safety").among(words)


def _qualifies(text: str, words: Sequence[Word], is_legal: bool) -> bool:
    if lexicon.phrases("postscript", "reject").at(words, 0) or any(sign in text for sign in STOP_SIGNS):
        return True
    plain = _less_idioms(words)
    if _AMOUNT.search(text) or lexicon.phrases("instruction").among(plain):
        return True
    if is_legal:
        return False
    if lexicon.phrases("hedge", "wish").among(plain) or lexicon.phrases("command").at(plain, 0):
        return True
    return ("?" in text and bool(plain)) or lexicon.phrases("no").longest(words, 0)[1] == len(words) > 0


def _less_idioms(words: Sequence[Word]) -> list[Word]:
    """Nothing is put off by "After Sales" or "before printing"."""
    kept, at = [], 0
    while at < len(words):
        if (end := lexicon.phrases("idiom").longest(words, at)[1]) == at:
            kept.append(words[at])
        at = max(end, at + 1)
    return kept


def _sentences(lines: Sequence[str]) -> Iterator[tuple[str, list[Word]]]:
    paragraph = ""
    for line in [*lines, ""]:
        paragraph += f" {line}"
        if len(line) < _WRAPPED:
            for text in _SENTENCE_END.split(_ADDRESS.sub("", LINK.sub("", tidied(paragraph))).replace("P.S.", "PS")):
                if text.strip():
                    yield text, [word for word in words_of(text) if word.is_text]
            paragraph = ""
