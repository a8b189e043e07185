"""Proposals and revisions, as far as they happen inside one transaction."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from gateway.approvals import duplicates, files, history, lifecycle, notify, versions
from gateway.config.actions import Action
from gateway.config.root import Config
from gateway.keyring import digest, new_id
from gateway.policy import payloads
from gateway.policy.case import Case, Requester, Scan, Source
from gateway.policy.payloads import InvalidPayload, Payload
from gateway.refusals import Conflict, Denied, Invalid, TooMany
from gateway.store import tables
from gateway.store.records import Request, State, Version
from gateway.store.transaction import Transaction

Checked = tuple[Payload, dict[str, bytes]]  # With the content of its attachments, by hash.

_versions, _requests = tables.versions.c, tables.requests.c
_RECENT = sa.select(sa.func.count()).where(
    _versions.author == sa.bindparam("requester"), _versions.created_at > sa.bindparam("since")
)
_WAITING = sa.select(sa.func.count()).where(
    sa.or_(_requests.state == State.PENDING, _requests.state == State.MANUAL),
    _requests.requester == sa.bindparam("requester"),
)


@dataclass(frozen=True)
class Proposal:
    """A checked payload, with what the gateway looked up for it."""

    requester: Requester
    action: str
    payload: Payload
    files: dict[str, bytes] = field(default_factory=dict)
    reason: str | None = None
    client_key: str | None = None
    source: Source | None = None
    shown_source: dict[str, str] | None = None  # name, subject, date and text
    before: dict[str, Any] | None = None
    fault: str | None = None  # Sends it to the manual queue.
    undoes: str | None = None
    scan: Scan | None = None


def registered(config: Config, requester: Requester, name: str) -> Action:
    action = config.actions.get(name)
    if action is None or action.tenant != requester.tenant:
        raise Denied("registered-action", "no action of this name is in the registry")
    return action


def checked(action: Action, given: Payload, kept: dict[str, bytes] | None = None) -> Checked:
    try:
        return payloads.checked(action, given, kept)
    except InvalidPayload as error:
        raise Invalid("payload", str(error), error.problems) from None


def rechecked(tx: Transaction, request: Request, given: Payload) -> Checked:
    """A payload for a request that exists, and may keep its attachments."""
    if request.action not in tx.config.actions:
        raise _changed()
    return checked(tx.config.actions[request.action], given, files.of(tx, request.id, files.named_in(given)))


def _changed() -> Conflict:
    return Conflict("state", "the request's action or stored version has changed; cancel it and propose again")


def submit(tx: Transaction, proposal: Proposal) -> tuple[Request, bool]:
    """The request, and whether it is new."""
    requester, name = proposal.requester, proposal.action
    action = registered(tx.config, requester, name)
    looked_up = (proposal.source, proposal.before)
    case = Case(
        tx.config, action, requester, proposal.payload, tx.now, *looked_up, fault=proposal.fault, scan=proposal.scan
    )
    request = Request(
        id=new_id("req", tx.now),
        tenant=action.tenant,
        action=name,
        requester=requester.id,
        state=State.PENDING,
        version=0,
        lane="",
        idempotency_key=secrets.token_hex(16),
        fingerprint=duplicates.fingerprint(name, action, proposal.payload),
        created_at=tx.now,
        updated_at=tx.now,
        client_key=digest([requester.id, proposal.client_key]) if proposal.client_key else None,
        source_key=duplicates.source_key(case),
        resource_key=duplicates.resource_key(action, proposal.payload),
        undoes=proposal.undoes,
    )
    # Policy comes first, so that what is denied learns nothing of earlier requests.
    version = versions.judge(tx, request, case, requester.id, requester.makers, proposal.reason)
    tx.count(action.tenant, name, "proposed")
    if repeated := duplicates.earlier(tx, request):
        tx.count(action.tenant, name, "duplicate")
        tx.audit("proposal.duplicate", requester.id, repeated)
        return repeated, False
    _check_rate(tx, requester)
    if version.verdict != "run" and requester.max_open:
        waiting = waiting_for_people(tx, requester.id)
        if waiting >= requester.max_open:
            raise TooMany("max_open", f"{waiting} of this agent's requests are waiting for a person (max_open)")

    tx.add(request)
    tx.count(action.tenant, name, "accepted")
    tx.audit("request.proposed", requester.id, request, action=name, idempotency_key=request.idempotency_key)
    history.note_proposal(tx, request)
    files.keep(tx, request, proposal.files)
    if proposal.shown_source:
        shown = tx.keyring.seal(json.dumps(proposal.shown_source).encode())
        tx.insert(tables.sources, request_id=request.id, created_at=tx.now, shown=shown)
    versions.make_current(tx, request, version, case)
    return request, True


def revise(
    tx: Transaction,
    request: Request,
    new: Checked,
    author: str,
    reason: str | None = None,
    scan: Scan | None = None,
    **looked_up: Any,
) -> Request:
    """A new version by the requester, or by `person:NAME`. If it is refused, nothing has been written."""
    lifecycle.require_not_started(tx, request)
    old = lifecycle.current(tx, request)
    if request.action not in tx.config.actions or not versions.is_intact(tx, old):
        raise _changed()
    action, (payload, attached) = tx.config.actions[request.action], new
    if request.resource_key not in (None, duplicates.resource_key(action, payload)):
        raise Conflict("resource", f"{action.resource} cannot be revised; cancel the request and propose again")
    if payload == old.payload and old.verdict != "manual":
        return request
    case = versions.case_of(tx, request, old, payload=payload, scan=scan, **looked_up)
    kind, _, name = author.partition(":")
    if author == request.requester:
        _check_rate(tx, case.requester)
    makers = [*old.makers, *([name] if kind == "person" else case.requester.makers)]
    version = versions.judge(tx, request, case, author, makers, reason or old.reason)
    if author == request.requester:
        notify.tell_approvers(tx, request, "replaced")
    files.keep(tx, request, attached)
    duplicates.note_revision(tx, request, case)
    versions.make_current(tx, request, version, case)
    return request


def renew(tx: Transaction, request: Request, old: Version, why: str, **looked_up: Any) -> None:
    """The same payload as a new version, since the world around it has changed. It is asked, and keeps its risk."""
    try:
        payload, _ = rechecked(tx, request, old.payload)
        case = versions.case_of(tx, request, old, payload=payload, **looked_up)
        version = versions.judge(tx, request, case, lifecycle.SYSTEM, old.makers, old.reason, old.risk)
    except (Denied, Invalid) as refusal:
        deny(tx, request, refusal.detail)
    else:
        versions.make_current(tx, request, version, case, why)


def deny(tx: Transaction, request: Request, why: str) -> None:
    lifecycle.move(tx, request, State.DENIED, lifecycle.SYSTEM, why)
    notify.tell_approvers(tx, request, "not-run")


def waiting_for_people(tx: Transaction, requester_id: str) -> int:
    return int(tx.execute(_WAITING, requester=requester_id).scalar_one())


def _check_rate(tx: Transaction, requester: Requester) -> None:
    most = requester.per_minute
    if most and tx.execute(_RECENT, requester=requester.id, since=tx.now - 60).scalar_one() >= most:
        raise TooMany("per_minute", f"this agent may make {most} proposals and revisions a minute (per_minute)")
