"""The last check: whether this version may run now, by today's config. It only reads."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from gateway.approvals import eligibility, history, versions
from gateway.policy import rules
from gateway.policy.case import Case
from gateway.policy.content import destination
from gateway.policy.rules import Effect
from gateway.rollout import modes
from gateway.store.records import ApprovalRecord, Request, Version
from gateway.store.transaction import Transaction
from shadow.modes import Mode, lowest


@dataclass(frozen=True)
class Authority:
    basis: str  # records or verdict
    mode: Mode
    case: Case
    record_ids: list[str] = field(default_factory=list)


class Remedy(StrEnum):
    ASK = "ask"  # The same version, again.
    RENEW = "renew"  # A new version, since what would happen is no longer what was shown.
    HOLD = "hold"
    DENY = "deny"


@dataclass(frozen=True)
class Lack:
    remedy: Remedy
    cause: str


def check(tx: Transaction, request: Request, version: Version, looked_up: dict[str, Any]) -> Authority | Lack:
    if lack := _stored_rows(tx, request, version) or _same_world(tx, request, version, looked_up):
        return lack
    case = versions.case_of(tx, request, version)
    mode = lowest(version.mode, modes.in_force(tx, request.action))
    unasked = version.verdict == Effect.RUN and not request.asked
    if unasked:
        known = history.gather(tx, request, case, mode)
        # What has really started counts here, so that a long pause releases no burst.
        case = replace(case, history=replace(known, uses=history.uses(tx, request, "claimed"), usual=None))
    verdict = rules.evaluate(case)
    if verdict.effect in (Effect.DENY, Effect.MANUAL):
        return Lack(Remedy.DENY if verdict.effect == Effect.DENY else Remedy.HOLD, rules.sentence(verdict.reasons[0]))
    if unasked:
        if signs := rules.escalations(verdict.reasons):
            return Lack(Remedy.RENEW, rules.sentence(signs[0]))  # Only a new version can show it and raise the risk.
        if mode != Mode.AUTO:
            return Lack(Remedy.ASK, f"the mode is now {mode}")
        if verdict.effect != Effect.RUN:
            return Lack(Remedy.ASK, rules.sentence(verdict.reasons[0]))
        return Authority("verdict", mode, case)
    records = eligibility.approvals(tx, version)
    if len(records) < case.action.quorum:
        return Lack(Remedy.ASK, "the approvals given no longer meet the quorum")
    return Authority("records", lowest(mode, *(record.mode for record in records)), case, [r.id for r in records])


def _stored_rows(tx: Transaction, request: Request, version: Version) -> Lack | None:
    about = (version.content["tenant"], version.content["action"])
    if not versions.is_intact(tx, version) or about != (request.tenant, request.action):
        return Lack(Remedy.HOLD, "the stored version is not the one that policy signed")
    if tx.find(Version, request_id=request.id, number=version.number + 1):
        return Lack(Remedy.HOLD, "the version is not the latest")
    if request.decided == "reject" or tx.find(ApprovalRecord, request_id=request.id, answer="reject"):
        return Lack(Remedy.DENY, "it has been rejected")
    if version.expires_at <= tx.now:
        return Lack(Remedy.DENY, "its deadline has passed")
    return None


def _same_world(tx: Transaction, request: Request, version: Version, looked_up: dict[str, Any]) -> Lack | None:
    action, content = tx.config.actions.get(request.action), version.content
    if action is None or (action.tenant, action.target) != (request.tenant, content["target"]):
        return Lack(Remedy.DENY, "its action is no longer in the registry as it was")
    if not versions.fits(tx, action, version):
        return Lack(Remedy.DENY, "its payload no longer fits the action's fields, or an attachment is missing")
    if destination(tx.config, request.action, version.payload, request.requester) != content["destination"]:
        return Lack(Remedy.RENEW, "the destination has changed")
    if "fault" not in looked_up and looked_up.get("before") != content["before"]:
        return Lack(Remedy.RENEW, "the resource has changed since it was shown")
    return None
