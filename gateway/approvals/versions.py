"""Makes a request's next version: through policy, signed, and on to whoever or whatever decides it."""

from dataclasses import replace
from typing import Any

from gateway.approvals import asking, files, grants, history, lifecycle, scanning
from gateway.config.actions import Action
from gateway.keyring import digest
from gateway.policy import payloads, rules
from gateway.policy.case import Case, requester_of
from gateway.policy.content import content_of, source_in
from gateway.policy.rules import Effect
from gateway.refusals import Denied
from gateway.rollout import modes
from gateway.store import tables
from gateway.store.records import Request, State, Version
from gateway.store.transaction import Transaction
from outbound.notices.proposal import fits_in_mail
from shadow.modes import Mode


def case_of(tx: Transaction, request: Request, version: Version, **changes: Any) -> Case:
    """The stored version under today's config."""
    action, content = tx.config.actions[request.action], version.content
    requester = requester_of(tx.config, request.requester, action)
    case = Case(tx.config, action, requester, version.payload, tx.now, source_in(content), content["before"])
    return replace(replace(case, scan=scanning.recorded(version)), **changes)


def judge(
    tx: Transaction,
    request: Request,
    case: Case,
    author: str,
    makers: list[str],
    reason: str | None,
    least_risk: str = "low",
) -> Version:
    """The version that `case` would become. Nothing is written; raises Denied if policy denies it."""
    mode = modes.in_force(tx, request.action)
    known = history.gather(tx, request, case, mode)
    # What Signoff or a person changed was not the requester's proposal, and is always asked.
    known = replace(known, asked_before=known.asked_before or author != request.requester)
    verdict = rules.evaluate(replace(case, history=known))
    if verdict.effect == Effect.DENY:
        raise Denied(verdict.reasons[0]["rule"], rules.sentence(verdict.reasons[0]))
    content = content_of(request.action, case)
    version = Version(
        request_id=request.id,
        number=request.version + 1,
        hash=digest(content),
        content=content,
        author=author,
        makers=sorted(set(makers)),
        verdict=Effect.ASK if verdict.effect == Effect.RUN and mode != Mode.AUTO else verdict.effect,
        reasons=verdict.reasons,
        would_run=verdict.effect == Effect.RUN,
        risk=rules.highest_risk(verdict.risk, least_risk),
        mode=mode,
        page_only=not fits_in_mail(content, reason),
        created_at=tx.now,
        expires_at=tx.now + case.action.ttl,
        limits=modes.limits_of(case.action),
        reason=reason,
    )
    version.signature = tx.keyring.sign("verdict", version.signed_facts())
    return version


def is_intact(tx: Transaction, version: Version) -> bool:
    signed = tx.keyring.verifies("verdict", version.signed_facts(), version.signature)
    return signed and digest(version.content) == version.hash


def fits(tx: Transaction, action: Action, version: Version) -> bool:
    """Whether the action's fields, as they are today, still take this payload unchanged."""
    if action.target == "mail":  # No config changes a mail's fields.
        return not files.lacking(tx, version.request_id, files.named_in(version.payload))
    try:
        return payloads.checked(action, version.payload)[0] == version.payload
    except payloads.InvalidPayload:
        return False


def make_current(tx: Transaction, request: Request, version: Version, case: Case, why: str | None = None) -> None:
    if version.number > 1:
        grants.void_all(tx, request.id)
        tx.delete(tables.usage, request_id=request.id)
    lane = f"mailbox:{version.mailbox}" if version.mailbox else f"action:{request.action}"
    tx.add(version)
    tx.change(request, version=version.number, open_until=version.expires_at, lane=lane)
    facts: dict[str, Any] = {
        "version": version.number,
        "hash": version.hash,
        "verdict": version.verdict,
        "mode": version.mode,
    }
    found = [reason["rule"] for reason in version.reasons]
    tx.audit("version.made", version.author, request, **facts, would_run=version.would_run, rules=found)
    if version.would_run:
        history.note_use(tx, request, case, "reserved" if version.verdict == Effect.RUN else "trial")

    if version.verdict == Effect.RUN:
        lifecycle.move(tx, request, State.APPROVED, lifecycle.SYSTEM, due_at=tx.now)
    elif version.verdict == Effect.MANUAL:
        lifecycle.hold(tx, request, rules.sentence(version.reasons[0]))
    elif version.mode == Mode.SHADOW and not case.action.ask:
        lifecycle.move(tx, request, State.SHADOWED, lifecycle.SYSTEM, "a silent trial: nobody was asked")
    else:
        asking.ask(tx, request, version, version.author, why)
