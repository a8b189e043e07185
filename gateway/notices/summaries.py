"""Gathers what a person is shown of a version. Mails and pages show the same summary."""

import json

from gateway.authority import eligibility, grants, modes, pauses
from gateway.config.values import domain_of
from gateway.content import Content, Effect
from gateway.policy.rules import ESCALATIONS
from gateway.store import tables
from gateway.store.records import ApprovalRecord, Grant, Request, Version
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import (
    Proof,
    Purpose,
)
from outbound.notices.proposal import fits_in_mail
from outbound.notices.summary import Offer, Reader, Summary
from shadow.modes import lowest

_WARNINGS = {rule.name for rule in ESCALATIONS}
_PATHS = {Purpose.ASK: "a", Purpose.REVIEW: "a", Purpose.PASSKEY: "p"}


def _name(tx: Transaction, person: str) -> str:
    return tx.config.people[person].name if person in tx.config.people else person


def reader_of(tx: Transaction, name: str) -> Reader:
    person = tx.config.people[name]
    return Reader(person.name, person.email, person.language, person.timezone)


def summary_of(tx: Transaction, request: Request, number: int, grant: Grant | None = None) -> Summary:
    config = tx.config
    version = tx.get(Version, request_id=request.id, number=number)
    previous = tx.find(Version, request_id=request.id, number=number - 1) if number > 1 else None
    action = config.actions.get(request.action)
    fields = action.fields if action else {}
    kind, _, requester = request.requester.partition(":")
    operator = config.agents[requester].operator if kind == "agent" and requester in config.agents else None
    own = [box.address for box in config.mailboxes.values() if box.tenant == request.tenant]
    own += [person.email for person in config.people.values() if person.tenant == request.tenant]
    source = tx.row(tables.sources, request_id=request.id) if version.source else None
    records = sorted(tx.all(ApprovalRecord, request_id=request.id), key=lambda record: record.at)
    counted = eligibility.approvals(tx, version) if action and records else []
    # Never less than an approval with this grant can do: a demotion may be taken back before the request starts.
    mode = grant.mode if grant else lowest(version.mode, modes.in_force(tx, request.action), *(r.mode for r in counted))
    return Summary(
        request_id=request.id,
        version=number,
        latest_version=request.version,
        hash=version.hash,
        content=dict(version.content),
        previous=dict(previous.content) if previous else None,
        original=json.loads(tx.keyring.unseal(source.shown)) if source and source.shown else None,
        requester_kind=kind,
        requester=requester,
        acts_for=_name(tx, operator) if operator else None,
        edited_by=_name(tx, version.author.removeprefix("person:")) if version.author.startswith("person:") else None,
        reason=version.reason,
        description=action.description if action else None,
        consequences=action.consequences if action else None,
        undo=action.undo if action else None,
        undoes=request.undoes,
        risk=eligibility.risk_of(config, version),
        quorum=action.quorum if action else 1,
        mode=mode,
        warnings=[
            {"rule": reason["rule"], "detail": reason["detail"]}
            for reason in version.reasons
            if reason["rule"] in _WARNINGS
        ],
        outside_limits=[
            {"rule": reason["rule"], "detail": reason["detail"]}
            for reason in version.reasons
            if reason["rule"] not in _WARNINGS
        ],
        own_domains=sorted(set(map(domain_of, own))),
        page_only=version.page_only,
        expires_at=grant.expires_at if grant else version.expires_at,
        state=request.state_at(tx.now),
        detail=request.detail,
        paused=pauses.holds(tx, request),
        answers=[(_name(tx, record.person), record.answer, record.version, record.at) for record in records],
        approved_by=[_name(tx, record.person) for record in counted],
        field_descriptions={name: spec.description for name, spec in fields.items() if spec.description},
        held_by_workflow=kind == "workflow" and number == 1 and version.verdict == Effect.MANUAL,
    )


def offer_of(tx: Transaction, grant: Grant) -> Offer | None:
    """The grant's secrets, for a mail to its holder and nothing else."""
    secrets = grants.secrets_of(tx.keyring, grant)
    if secrets is None:
        return None
    public_url = tx.config.server.public_url
    version = tx.find(Version, request_id=grant.request_id, number=grant.version)
    path = None if grant.link_ended else _PATHS.get(grant.purpose)
    return Offer(
        code=secrets.code,
        link=f"{public_url}/{path}/{grants.token_of(tx.keyring, grant, secrets)}" if public_url and path else None,
        check=secrets.check,
        takes_replies=tx.config.approvals.read is not None,
        proofs=list(_proofs(tx, grant, version)),
        stands_in_for=_name(tx, grant.seat) if grant.seat != grant.person else None,
        purpose=grant.purpose,
    )


def _proofs(tx: Transaction, grant: Grant, version: Version | None) -> list[Proof]:
    if version is None or version.action not in tx.config.actions:
        return []
    return eligibility.usable_proofs(tx, version, grant.person, grant.purpose)


def fits_in_notice(content: Content, reason: str | None) -> bool:
    return fits_in_mail(dict(content), reason)
