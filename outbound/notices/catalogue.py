"""Every sentence that a person reads, by language. A language is one file in a package's `languages` folder."""

import functools
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import Literal, get_args
from zoneinfo import ZoneInfo

Language = Literal["en", "ja", "vi"]
LANGUAGES: tuple[Language, ...] = get_args(Language)


@dataclass(frozen=True)
class Catalogue:
    """The strings of one language. Call it with a key and the values for that string's placeholders."""

    language: Language
    strings: dict[str, str]

    def __call__(self, key: str, /, **values: object) -> str:
        return self.strings[key].format_map(values)

    def has(self, key: str) -> bool:
        return key in self.strings

    def time(self, at: float, zone: str) -> str:
        local = datetime.fromtimestamp(at, ZoneInfo(zone))
        offset = f"{local:%z}"
        # The zone is given as an offset, because many zones have no abbreviation and some share one.
        utc = "UTC" if offset == "+0000" else f"UTC{offset[0]}{int(offset[1:3])}:{offset[3:5]}".removesuffix(":00")
        return self(
            "time.format",
            weekday=self("time.weekdays").split("|")[local.weekday()],
            month=self("time.months").split("|")[local.month - 1],
            day=local.day,
            year=local.year,
            clock=f"{local:%H:%M}",
            zone=utc,
        )


@functools.cache
def catalogue_of(language: Language, *packages: str) -> Catalogue:
    """The strings of notices, together with those of `packages`. For a key in several, the last package wins."""
    every = [strings_in(package, language) for package in ("outbound.notices", *packages)]
    return Catalogue(language, {key: text for strings in every for key, text in strings.items()})


def strings_in(package: str, language: Language) -> dict[str, str]:
    return dict(_flattened(tomllib.loads((files(package) / "languages" / f"{language}.toml").read_text("utf-8"))))


def _flattened(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Turns nested tables into dotted keys, such as `label.subject`."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value)
