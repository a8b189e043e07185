"""Finds requests. One page walks one index for a bounded stretch, so history's length does not matter."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any
from unicodedata import normalize
from zoneinfo import ZoneInfo

from gateway.http.console.operators import Operator
from gateway.store import tables
from gateway.store.records import Request, Version
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import State

PAGE, WINDOW = 25, 2000
_MOST_CHARACTERS = 20_000_000
_LONGEST_LABEL = 120
_requests, _versions = tables.requests.c, tables.versions.c


@dataclass(frozen=True)
class Terms:
    text: str = ""
    state: str = ""
    action: str = ""
    requester: str = ""
    since: date | None = None
    until: date | None = None
    before: str = ""  # A request's id.


@dataclass(frozen=True)
class Hit:
    request: Request
    state: str
    title: str
    subtitle: str


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    examined: int
    back_to: float | None  # When the oldest that was examined was made.
    older: str | None  # `before` for the next page.


def labels(version: Version) -> tuple[str, str]:
    title, subtitle = version.kind.labels(version.content)
    return _short(title), _short(subtitle)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else f"{text[:_LONGEST_LABEL]}…"


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold()


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values(each)
    elif value is not None:
        yield str(value)


def _first_id(day: date, zone: str) -> str:
    """Ids start with their millisecond (see keyring.new_id), so a range of days is a range of ids."""
    milliseconds = int(datetime.combine(day, time(), ZoneInfo(zone)).timestamp() * 1000)
    return f"req_{base64.b32hexencode(milliseconds.to_bytes(6) + bytes(9)).decode().lower()}"


def _newest_first(tx: Transaction, operator: Operator, terms: Terms) -> Iterator[tuple[Request, Version]]:
    """Only by what one index holds. Any further condition could make the database pass over all of history."""
    zone = operator.person.timezone
    within = [_requests.tenant == operator.tenant]
    within += [_requests.id >= _first_id(terms.since, zone)] if terms.since else []
    ends = [terms.before, _first_id(terms.until + timedelta(1), zone) if terms.until else ""]
    before = min(filter(None, ends), default="")
    if terms.state:
        within.append(_requests.state == terms.state)
    elif terms.action:
        within.append(_requests.action == terms.action)
    # A request is expired from its deadline on, which may be before a timer has written it down.
    past_deadline = tables.requests.select().where(_requests.open_until.between(0, tx.now)).limit(WINDOW)
    lapsed = [row.id for row in tx.execute(past_deadline)] if terms.state == State.EXPIRED else []
    choices = [within, [*within[:-1], _requests.id.in_(lapsed)]] if lapsed else [within]
    while True:
        earlier = [_requests.id < before] if before else []
        newest = tables.requests.select().where(*earlier).order_by(_requests.id.desc()).limit(2 * PAGE)
        found = {row.id: Request.of(row) for only in choices for row in tx.execute(newest.where(*only))}
        ids = sorted(found, reverse=True)[: 2 * PAGE]
        if not ids:
            return
        rows = tx.execute(tables.versions.select().where(_versions.request_id.in_(ids)))
        current = {row.request_id: Version.of(row) for row in rows if row.number == found[row.request_id].version}
        yield from ((found[each], current[each]) for each in ids)
        before = ids[-1]


def run(tx: Transaction, operator: Operator, terms: Terms) -> Results:
    words = _folded(terms.text).split()
    hits: list[Hit] = []
    examined, characters, last = 0, 0, None
    for request, version in _newest_first(tx, operator, terms):
        if last and (len(hits) == PAGE or examined == WINDOW or characters > _MOST_CHARACTERS):
            return Results(hits, examined, last.created_at, last.id)
        examined, last, state = examined + 1, request, request.state_at(tx.now)
        text = "\n".join(_values([request.id, request.idempotency_key, version.payload, version.content["source"]]))
        characters += len(text)
        wanted = ((terms.state, state), (terms.action, request.action), (terms.requester, request.requester))
        if not (operator.sees(version) and all(term in ("", value) for term, value in wanted)):
            continue
        if not words or all(map(_folded(text).__contains__, words)):
            hits.append(Hit(request, state, *labels(version)))
    return Results(hits, examined, last.created_at if last else None, None)
