"""Writes inbound/replies/date_words.toml from Babel's copy of the Unicode CLDR: python -m tests.support.date_words"""

import re
import textwrap
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from babel import Locale

FILE = Path(__file__).parents[2] / "inbound" / "replies" / "date_words.toml"
LANGUAGES = """
af am ar az be bg bn bs ca cs cy da de el en es et eu fa fi fil fo fr fy ga gl gu he hi hr hu hy id is it ja ka kk km
kn ko lb lo lt lv mk ml mn mr ms mt my nb ne nl nn pa pl pt pt_PT ro ru si sk sl sq sr sr_Latn sv sw ta te th tr uk ur
uz vi zh zh_Hant
""".split()  # noqa: SIM905


def words_of(locale):
    # The short names of English days are words: "we".
    widths = ("abbreviated", "wide") if locale.language == "en" else ("abbreviated", "short", "wide")
    tables = [
        by_width[width]
        for names in (locale.months, locale.days)
        for by_width in names.values()
        for width in widths
        if width in by_width
    ]
    names = [name for table in tables for name in table.values()]
    halves = [locale.day_periods["format"]["abbreviated"].get(half, "") for half in ("am", "pm")]
    names += halves + [half.replace(".", "") for half in halves]
    patterns = [each.pattern for each in (*locale.date_formats.values(), *locale.time_formats.values())]
    for pattern in (*patterns, *locale.datetime_formats.values()):
        # In a pattern, Latin letters are fields unless they are quoted.
        names += re.findall("'([^']+)'", pattern) + re.findall(r"[^\x00-\x7f]+", re.sub("'[^']*'", " ", pattern))
        for prefix in re.findall(r"([^\x00-\x7f]+)MMM", pattern):  # Hebrew writes "in" as part of the month.
            names += [
                prefix + month for width in ("abbreviated", "wide") for month in locale.months["format"][width].values()
            ]
    names += [name for zone in locale.meta_zones.values() for name in zone.get("short", {}).values()]
    return sorted({word for name in names for word in re.split(r"[\d\s.,∅]+", name.lower()) if word})


def zones():
    moments = [datetime(2026, month, 1) for month in (1, 7)]
    names = {ZoneInfo(zone).tzname(moment) for zone in available_timezones() for moment in moments}
    return sorted(name for name in names if name.isalpha())


def written():
    rows = {"zones": zones()} | {language: words_of(Locale.parse(language)) for language in LANGUAGES}
    head = "# The words that dates are written with, from the Unicode CLDR (Unicode License v3) and the tz database.\n"
    head += "# Made by: python -m tests.support.date_words\n"
    wrapped = {name: textwrap.fill(" ".join(words), 110, break_on_hyphens=False) for name, words in rows.items()}
    return head + "".join(f"\n{name} = '''\n{words}\n'''\n" for name, words in wrapped.items())


if __name__ == "__main__":
    FILE.write_text(written(), "utf-8")
