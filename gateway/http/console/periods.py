"""Reads from a page's query which days the page is about."""

from dataclasses import dataclass
from datetime import date, timedelta

from gateway.refusals import Invalid

PRESETS = {"7": "7 days", "30": "30 days", "90": "90 days", "all": "All time"}


@dataclass(frozen=True)
class Period:
    first: date | None  # It is None for all time.
    last: date
    preset: str | None  # A key of PRESETS, or None if the operator typed dates.


def dates_in(query: dict[str, str]) -> tuple[date | None, date | None]:
    try:
        first, last = (date.fromisoformat(query[name]) if name in query else None for name in ("since", "until"))
    except ValueError:
        raise Invalid("date", "write a date as year-month-day, such as 2026-03-31") from None
    if any(day and not 1971 <= day.year <= 2999 for day in (first, last)):
        raise Invalid("date", "a year is between 1971 and 2999")
    if first and last and first > last:
        raise Invalid("date", "the first day is after the last")
    return first, last


def period_in(query: dict[str, str], today: date) -> Period:
    first, last = dates_in(query)
    if first or last:
        return Period(first=first, last=last or max(today, first or today), preset=None)
    preset = query.get("days", "30")
    if preset not in PRESETS:
        raise Invalid("date", f"the period is one of {', '.join(PRESETS)}")
    return Period(first=None if preset == "all" else today - timedelta(int(preset) - 1), last=today, preset=preset)
