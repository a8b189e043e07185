"""Finds card numbers, bank details and secrets in text."""

import re
from typing import NamedTuple

_CARD = re.compile(r"(?<![\d-])[2-6]\d{3}(?:[ -]?\d){9,15}(?!\d)")
_IBAN = re.compile(r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}\b")
_SECRET = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----|\bAKIA[A-Z0-9]{16}\b|\b(?:sk|ghp|whsec|xoxb)[_-][\w-]{20,}")


class Found(NamedTuple):
    kind: str  # card, bank or secret
    start: int
    end: int


def find(text: str) -> list[Found]:
    found = [Found("card", *match.span()) for match in _CARD.finditer(text) if _passes_luhn(match[0])]
    found += [Found("bank", *match.span()) for match in _IBAN.finditer(text) if _is_iban(match[0])]
    return found + [Found("secret", *match.span()) for match in _SECRET.finditer(text)]


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in compact[4:] + compact[:4])) % 97 == 1
