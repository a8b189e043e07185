"""The reconciler's own reading of whether a request had the authority to run.

It repeats the rules of gateway.authority on purpose and imports nothing of it, so that one fault cannot both
let an action through and hide it. It judges by what was true at the time: people and limits may have changed since.
"""

import hashlib
import json
from dataclasses import dataclass, field
from decimal import Decimal

from gateway.keyring import Keyring
from gateway.store.records import ApprovalRecord, Limits, Request, Version
from gateway.store.transaction import Row

_FOR_REAL = ("approval-only", "auto-within-limits")
_CLOCK_SKEW_SECONDS = 60


@dataclass
class Trail:
    """All that is stored of one request."""

    request: Request
    versions: dict[int, Version] = field(default_factory=dict)
    answers: list[ApprovalRecord] = field(default_factory=list)  # To an ask; a review's answer allows nothing.
    executions: list[Row] = field(default_factory=list)
    claims: dict[int, Row] = field(default_factory=dict)  # The audit event of each attempt.

    @property
    def runs(self) -> list[Row]:
        """The executions that reached the world, or may have."""
        return [
            each
            for each in self.executions
            if each.outcome == "succeeded" or (each.mode in _FOR_REAL and each.outcome != "not-done")
        ]


def content_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def fault_in_request(trail: Trail) -> str | None:
    if trail.request.state == "succeeded" and not trail.runs:
        return "it is marked as done, and has no execution"
    return "it ran more than once" if sum(run.outcome == "succeeded" for run in trail.runs) > 1 else None


def fault_in_run(trail: Trail, run: Row, keyring: Keyring | None, quorum: int, mode: str | None) -> str | None:
    """`quorum` and `mode` are the action's at that time. `keyring` is None if the secret of that time was lost."""

    def is_signed(purpose: str, row: Version | ApprovalRecord) -> bool:
        return keyring is None or keyring.verifies(purpose, row.signed_facts(), row.signature)

    version = trail.versions.get(run.version)
    if version is None or not is_signed("verdict", version):
        return "it ran a version that policy did not sign"
    if not content_hash(version.content) == version.hash == run.hash:
        return "what ran differs from the approved hash"
    if (version.content["tenant"], version.content["action"]) != (trail.request.tenant, trail.request.action):
        return "it ran as another action than the approved one"
    if max(trail.versions) > run.version:
        return "it ran a version that was replaced"
    if run.started_at >= version.expires_at:
        return "it ran after its deadline"
    if trials := [each for each in (run.mode, version.mode, mode) if each and each not in _FOR_REAL]:
        return f"it ran for real in {'draft-only' if 'draft-only' in trials else 'shadow'}"
    answers = [each for each in trail.answers if is_signed("approval", each)]
    if any(each.answer == "reject" for each in answers):
        return "it ran although it was rejected"
    if run.authority == "verdict":
        return _fault_in_verdict(trail.request, version, mode)
    # One that came during a try only keeps the next from starting.
    in_time = (each for each in answers if each.at < run.started_at - _CLOCK_SKEW_SECONDS)
    withdrawn = {each.follows for each in in_time if each.answer == "withdraw"}
    approvals = [each for each in answers if _approves(each, version, run, quorum) and each.id not in withdrawn]
    counted = min(len({each.person for each in approvals}), len({each.seat for each in approvals}))
    if not counted:
        return "it ran with no valid approval record"
    return f"it ran with {counted} of {quorum} approvals" if counted < quorum else None


def _approves(record: ApprovalRecord, version: Version, run: Row, quorum: int) -> bool:
    strict = version.risk == "high" or quorum > 1
    return (
        (record.answer, record.version, record.hash) == ("approve", version.number, version.hash)
        and record.mode in _FOR_REAL
        and record.at <= run.started_at + _CLOCK_SKEW_SECONDS
        and not (strict and (record.proof == "link" or record.person in version.makers))
        and not (version.page_only and record.proof == "reply")
    )


def _fault_in_verdict(request: Request, version: Version, mode: str | None) -> str | None:
    if (version.verdict, version.mode) != ("run", "auto-within-limits") or request.asked:
        return "it ran unasked, and policy had said to ask"
    if mode not in (None, "auto-within-limits"):
        return "it ran unasked after the action was demoted"
    if version.risk == "high" or version.limits is None or not _inside(version, version.limits):
        return "it ran unasked outside the limits"
    return None


def _inside(version: Version, limits: Limits) -> bool:
    """The limits that one request shows by itself. Those on counts and sums are in check_rates.py."""
    payload = version.payload
    if version.mailbox is not None:
        to = [address.lower() for name in ("to", "cc", "bcc") for address in payload.get(name, [])]
        domains, source = limits.get("recipient_domains"), version.source
        return (
            len(to) <= (limits.get("max_recipients") or len(to))
            and (domains is None or all(address.rpartition("@")[2] in domains for address in to))
            and (
                not limits.get("reply_only") or (source is not None and source.verified and set(to) == {source.sender})
            )
        )
    ceilings, floors = limits.get("max", {}).items(), limits.get("min", {}).items()
    before = version.content["before"] or {}
    return (
        all(name in payload and Decimal(payload[name]) <= Decimal(most) for name, most in ceilings)
        and all(name in payload and Decimal(payload[name]) >= Decimal(least) for name, least in floors)
        and all(
            name in payload and _among(payload[name], allowed) for name, allowed in limits.get("one_of", {}).items()
        )
        and all(before.get(name) in allowed for name, allowed in limits.get("state", {}).items())
    )


def _among(value: object, allowed: list[object]) -> bool:
    return all(each in allowed for each in (value if isinstance(value, list) else [value]))
