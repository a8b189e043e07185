"""The ways in which a person signs their own name."""

import functools
import itertools
from collections.abc import Sequence

from inbound.replies import lexicon
from inbound.replies.words import Word, tidied, words_of

_MOST_WORDS = 12


class Names:
    def __init__(self, names: Sequence[str]) -> None:
        self._forms = lexicon.Phrases()  # With the accents that the name has.
        self._bare: set[str] = set()
        self._initials: set[str] = set()
        for name in names:
            words = [word for word in words_of(tidied(name)) if word.is_text][:_MOST_WORDS]
            spaced = [word for word in words if word.bare.isascii() or len(word.bare) > 1]
            unspaced = [word for word in words if word not in spaced]
            forms = [[word] for word in spaced]
            forms += [words_of(other) for word in spaced for other in lexicon.spellings().get(word.bare, ())]
            # 田中花子 does not show where the family name ends.
            cuts = range(2, len(unspaced) + 1)
            forms += [unspaced[:cut] for cut in cuts] + [unspaced[-cut:] for cut in cuts]
            forms += [found for part in tidied(name).split() if len(found := words_of(part)) == 1 and found[0].is_text]
            for form in forms:
                self._forms.add("name", form)
            self._bare |= {word.bare for word in spaced}
            firsts = [word.bare[0] for word in spaced]
            self._initials |= {*firsts, "".join(firsts), *map("".join, itertools.permutations(firsts, 2))}

    def end(self, words: Sequence[Word], start: int) -> int:
        """Where the name that starts here ends; `start` if none does."""
        return self._forms.longest(words, start)[1]

    def loosely(self, word: Word) -> bool:
        """Initials, or the name with accents that the directory leaves out."""
        return (word.bare in self._initials and not word.accents) or word.bare in self._bare


@functools.lru_cache(1024)
def names_of(*names: str) -> Names:
    return Names(names)
