"""Whether a hurried reader could take one domain for another."""

import contextlib
import functools
import unicodedata

_SHORTEST_FOR_TYPOS = 5  # Shorter names are one letter apart by chance.
_SAME_SHAPE = str.maketrans("01i5аеорсухіјѕԁһοανρıɡ", "ollsaeopcyxljsdhoavplg", "-")


def resembles(domain: str, real: str) -> bool:
    if domain == real or domain.endswith(f".{real}") or real.endswith(f".{domain}"):
        return False
    shape, real_shape = _shape(domain), _shape(real)
    name, real_name = shape.rpartition(".")[0], real_shape.rpartition(".")[0]
    return (
        name == real_name  # The same, or under another ending.
        or shape.endswith(f".{real_shape}")
        or domain.startswith((f"{real}.", f"{real}-", real.replace(".", "-")))
        or (len(real_name) >= _SHORTEST_FOR_TYPOS and _one_slip_apart(shape, real_shape))
    )


@functools.lru_cache(1024)  # Each recipient's domain meets each known one.
def _shape(domain: str) -> str:
    labels = domain.split(".")
    for index, label in enumerate(labels):
        if label.startswith("xn--"):
            with contextlib.suppress(UnicodeError):
                labels[index] = label[4:].encode().decode("punycode")
    letters = "".join(c for c in unicodedata.normalize("NFKD", ".".join(labels)) if not unicodedata.combining(c))
    return letters.translate(_SAME_SHAPE).replace("rn", "m").replace("vv", "w")


def _one_slip_apart(one: str, other: str) -> bool:
    """One letter added, dropped or changed, or two swapped."""
    same = next(
        (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )
    one, other = one[same:], other[same:]
    return one[1:] in (other, other[1:]) or one == other[1:] or (one[:2] == other[1::-1] and one[2:] == other[2:])
