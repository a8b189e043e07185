"""Checks executions against approval records and verdicts: the new ones, and a slice of history in each round.

The slice is what finds a row that was planted with an old date, or changed after it was checked.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from gateway.reconciler import bookmarks, check_authority, findings, mail_keys
from gateway.reconciler.check_authority import Trail, content_hash
from gateway.reconciler.check_rates import Paces
from gateway.reconciler.findings import Finding
from gateway.store import tables
from gateway.store.records import ApprovalRecord, Request, Version
from gateway.store.store import Store
from gateway.store.tables import reconciled
from gateway.store.transaction import Row, Transaction
from gateway.store.vocabulary import Purpose

BATCH = 100

_executions, _audit, _grants = tables.executions.c, tables.audit.c, tables.grants.c
_Events = list[tuple[Row, dict[str, Any]]]
_ORDER = (_executions.started_at, _executions.request_id)
_NOTE = sa.text(
    "INSERT INTO reconciled (request_id, rows_digest, envelope, thread) "
    "VALUES (:request_id, :rows_digest, :envelope, :thread) "
    "ON CONFLICT (request_id) DO UPDATE "
    "SET rows_digest = excluded.rows_digest, envelope = excluded.envelope, thread = excluded.thread"
)


@dataclass
class _Checked:
    bookmark: dict[str, Any]
    more: bool
    rows: list[dict[str, Any]] = field(default_factory=list)
    found: list[Finding] = field(default_factory=list)


async def check_new(store: Store) -> None:
    more = True
    while more:
        checked = await store.read(_new)
        await store.write(_keep, checked)
        more = checked.more


async def check_history(store: Store, whole: bool = False) -> None:
    """The next slice, or all of it."""
    after = "" if whole else (await store.read(bookmarks.get, bookmarks.RECORDS)).get("swept", "")
    while True:
        checked = await store.read(_slice, after)
        await store.write(_keep, checked)
        if not (whole and checked.more):
            return
        after = checked.bookmark["swept"]


def _new(tx: Transaction) -> _Checked:
    at, request_id = bookmarks.get(tx, bookmarks.RECORDS).get("newest", (0.0, ""))
    # A row from the future must not carry the bookmark past the real ones.
    query = sa.select(*_ORDER).where(_executions.started_at.between(at, tx.now), sa.tuple_(*_ORDER) > (at, request_id))
    rows = tx.execute(query.order_by(*_ORDER).limit(BATCH)).all()
    bookmark: dict[str, Any] = {"newest": list(rows[-1])} if rows else {}
    if len(rows) < BATCH:
        bookmark["at"] = tx.now
    return _check(tx, [row.request_id for row in rows], _Checked(bookmark, len(rows) == BATCH))


def _slice(tx: Transaction, after: str) -> _Checked:
    column = tables.requests.c.id
    ids = tx.execute(sa.select(column).where(column > after).order_by(column).limit(BATCH)).scalars().all()
    more = len(ids) == BATCH
    return _check(tx, ids, _Checked({"swept": ids[-1] if more else ""}, more))


def _trails(tx: Transaction, ids: Sequence[str]) -> list[Trail]:
    def rows(table: sa.Table) -> Sequence[Any]:
        return tx.execute(table.select().where(table.c.request_id.in_(trails))).all()

    requests = tables.requests.select().where(tables.requests.c.id.in_(ids))
    trails = {row.id: Trail(Request.of(row)) for row in tx.execute(requests)}
    for row in rows(tables.executions):
        trails[row.request_id].executions.append(row)
    trails = {key: each for key, each in trails.items() if each.executions or each.request.state == "succeeded"}
    for row in rows(tables.versions):
        trails[row.request_id].versions[row.number] = Version.of(row)
    records = tables.approval_records.c
    of_review = sa.exists().where(_grants.id == records.grant_id, _grants.purpose == Purpose.REVIEW)
    light = [sa.null() if column.name in ("facts", "evidence") else column for column in records]
    for row in tx.execute(sa.select(*light).where(records.request_id.in_(trails), ~of_review)):
        trails[row.request_id].answers.append(ApprovalRecord.of(row))
    return list(trails.values())


def _check(tx: Transaction, ids: Sequence[str], checked: _Checked) -> _Checked:
    if not ids:
        return checked
    earlier = sa.select(reconciled.c.request_id, reconciled.c.rows_digest).where(reconciled.c.request_id.in_(ids))
    known = dict(tx.execute(earlier).all())
    # What has not changed is not judged again, so dropping an old secret condemns no history.
    digests = [(trail, _digest(trail)) for trail in _trails(tx, ids)]
    changed = {trail.request.id: (trail, digest) for trail, digest in digests if known.get(trail.request.id) != digest}
    if not changed:
        return checked
    # + "" keeps SQLite on the index by request: the one by event would read every claim there ever was.
    claims = tables.audit.select().where(_audit.request_id.in_(changed), _audit.event + "" == "execution.claimed")
    for event in tx.execute(claims):
        changed[event.request_id][0].claims[json.loads(event.data)["attempt"]] = event
    mode_changes = _events(tx, "mode.changed")
    lost_at = next((event.seq for event, data in _events(tx, "secret.retired") if data.get("why") == "lost"), 0)
    starts = [run.started_at for trail, _ in changed.values() for run in trail.runs]
    paces = Paces(tx, min(starts, default=0), max(starts, default=0))
    for request_id, (trail, digest) in changed.items():
        try:
            fault = _fault(tx, trail, mode_changes, lost_at, paces)
            keys = mail_keys.of_version(trail.versions.get(trail.request.version))
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError):
            fault, keys = "its stored rows are not of the form that Signoff writes", {}
        checked.rows.append({"request_id": request_id, "rows_digest": digest, "envelope": None, "thread": None} | keys)
        if fault:
            about = (trail.request.tenant, [trail.request.action], fault)
            checked.found.append(Finding(request_id, *about, unrecorded=not trail.claims, request_id=request_id))
    return checked


def _events(tx: Transaction, name: str) -> _Events:
    """Newest first."""
    query = tables.audit.select().where(_audit.event == name).order_by(_audit.seq.desc())
    return [(event, json.loads(event.data)) for event in tx.execute(query)]


def _digest(trail: Trail) -> str:
    versions = [
        [each.signed_facts(), content_hash(each.content), each.limits, each.signature]
        for _, each in sorted(trail.versions.items())
    ]
    answers = [[each.signed_facts(), each.signature] for each in sorted(trail.answers, key=lambda each: each.id)]
    runs = sorted([run.attempt, run.version, run.hash, run.mode, run.authority, run.started_at] for run in trail.runs)
    return content_hash([trail.request.action, versions, answers, runs, check_authority.fault_in_request(trail)])


def _fault(tx: Transaction, trail: Trail, mode_changes: _Events, lost_at: int, paces: Paces) -> str | None:
    action = tx.config.actions.get(trail.request.action)
    for run in trail.runs:
        claim = trail.claims.get(run.attempt)
        terms = json.loads(claim.data) if claim else {}
        quorum = terms.get("quorum") or (action.quorum if action else 1)
        before = (
            data["mode"]
            for event, data in mode_changes
            if data["action"] == trail.request.action
            and (event.seq < claim.seq if claim else event.at <= run.started_at)
        )
        keyring = None if claim and claim.seq < lost_at else tx.keyring
        if fault := check_authority.fault_in_run(trail, run, keyring, quorum, next(before, None)):
            return fault
        limits = terms.get("limits") or trail.versions[run.version].limits
        if run.authority == "verdict" and (fault := paces.fault(trail.request.action, run, limits or {})):
            return fault
    return check_authority.fault_in_request(trail)


def _keep(tx: Transaction, checked: _Checked) -> None:
    # Suspects are read again under the writer's lock: a request that moved between two queries is no finding.
    for finding in _check(tx, [each.subject for each in checked.found], _Checked({}, False)).found:
        findings.add(tx, finding)
    if checked.rows:
        tx.connection.execute(_NOTE, checked.rows)
    bookmarks.move(tx, bookmarks.RECORDS, **checked.bookmark)
