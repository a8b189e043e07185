"""Gives each eligible person a grant of their own, or sends the request to the manual queue."""

from datetime import datetime
from zoneinfo import ZoneInfo

from gateway.approvals import eligibility, grants, lifecycle, notify
from gateway.config.directory import Person
from gateway.rollout import modes
from gateway.store import tables
from gateway.store.records import Grant, Request, State, Version
from gateway.store.transaction import Transaction
from shadow.modes import lowest

SHORTEST_DEFAULT_REMINDER = 1800

Candidate = tuple[str, str]  # A person and the seat that they would fill.


def ask(tx: Transaction, request: Request, version: Version, actor: str, why: str | None = None) -> None:
    """Ask those whose approval is lacking. Approvals that still count are kept."""
    action = tx.config.actions[request.action]
    counted = eligibility.approvals(tx, version) if request.asked else []
    for grant in tx.all(Grant, request_id=request.id) if request.asked else []:
        if grant.state != "void" and grant.id not in {record.grant_id for record in counted}:
            tx.change(grant, state="void")

    own = _holders(tx, version, action.approvers)
    first = own + _substitutes(tx, version, away_only=True)
    later = _substitutes(tx, version, away_only=False) + _holders(tx, version, action.next_approvers)
    settled = [(record.person, record.seat) for record in counted]
    if _reach(settled + first) < action.quorum:
        first, later = first + later, []  # No sense in waiting for an answer that cannot suffice.
    if (reach := _reach(settled + first)) < action.quorum:
        cause = f"the quorum is {action.quorum}, and {reach} can approve: check roles, makers and usable proofs"
        lifecycle.hold(tx, request, cause)
        return

    again = request.asked and why is not None
    if not request.asked:
        tx.count(request.tenant, request.action, "asked", at=request.created_at)
    lifecycle.release_limits(tx, request)
    lifecycle.move(tx, request, State.PENDING, actor, why, asked=True)
    _invite(tx, request, version, first, again=again)
    set_timers(tx, version)


def ask_substitutes(tx: Transaction, request: Request, version: Version) -> int:
    return _invite(tx, request, version, _substitutes(tx, version, away_only=False))


def ask_next_role(tx: Transaction, request: Request, version: Version) -> int:
    roles = tx.config.actions[request.action].next_approvers
    return _invite(tx, request, version, _holders(tx, version, roles), next_role=True)


def undeliverable(tx: Transaction, grant: Grant, cause: str) -> None:
    """The approval mail did not arrive. The grant stays, so that a forged bounce cannot take anyone's say away."""
    if request := _waiting_for(tx, grant):
        tx.update(tables.notices, {"request_id": request.id, "grant_id": grant.id, "kind": "ask"}, state="failed")
        tx.audit("notice.undeliverable", lifecycle.SYSTEM, request, person=grant.person, cause=cause)
        _keep_within_reach(tx, request, f"the approval mail did not reach {grant.address}: {cause}")


def link_ended(tx: Transaction, grant: Grant) -> None:
    """Where a reply cannot approve, the link was this person's only way."""
    if request := _waiting_for(tx, grant):
        _keep_within_reach(tx, request, f"the link of {grant.address} has ended, and a reply cannot approve this")


def is_out_of_reach(tx: Transaction, request: Request) -> bool:
    """Whether it waits for people who, by today's config, can no longer meet its quorum."""
    action = tx.config.actions.get(request.action)
    if action is None or request.state_at(tx.now) != State.PENDING:
        return False
    return _still_reached(tx, request, lifecycle.current(tx, request)) < action.quorum


def reviewers(tx: Transaction, version: Version) -> dict[str, str]:
    """Seats, by person: the approvers, and the substitutes of those who are away."""
    people, roles = tx.config.people, tx.config.actions[version.content["action"]].approvers
    own = {name: name for name in eligibility.seats(tx.config, version, roles)}
    away = {people[seat].substitute or "": seat for seat in own if _is_away(people[seat], tx.now)}
    return {name: seat for name, seat in away.items() if not eligibility.bar(tx.config, version, name, seat)} | own


def _waiting_for(tx: Transaction, grant: Grant) -> Request | None:
    if grant.purpose != "ask" or grant.request_id is None:
        return None
    request = lifecycle.load(tx, grant.request_id)
    waits = (request.state, request.version, grant.state) == (State.PENDING, grant.version, "live")
    return request if waits and request.action in tx.config.actions else None


def _keep_within_reach(tx: Transaction, request: Request, cause: str) -> None:
    version, quorum = lifecycle.current(tx, request), tx.config.actions[request.action].quorum
    if _still_reached(tx, request, version) < quorum:
        ask_substitutes(tx, request, version)
        ask_next_role(tx, request, version)
    if _still_reached(tx, request, version) < quorum:
        lifecycle.hold(tx, request, cause)


def _still_reached(tx: Transaction, request: Request, version: Version) -> int:
    failed = {row.grant_id for row in tx.rows(tables.notices, request_id=request.id, kind="ask", state="failed")}
    counted = {record.grant_id for record in eligibility.approvals(tx, version)}

    def can_answer(grant: Grant) -> bool:
        if grant.state != "live" or grant.id in failed or not eligibility.is_holder(tx.config, grant):
            return False
        if not _can_approve(tx, version, grant.person, grant.seat):
            return False
        return not grant.link_ended or "reply" in eligibility.usable_proofs(tx, version, grant.person)

    held = [grant for grant in _standing(tx, request) if grant.id in counted or can_answer(grant)]
    return _reach([(grant.person, grant.seat) for grant in held])


def _standing(tx: Transaction, request: Request) -> list[Grant]:
    return [grant for grant in tx.all(Grant, request_id=request.id, version=request.version) if grant.state != "void"]


def _reach(candidates: list[Candidate]) -> int:
    """How many approvals could count, when each person gets one grant: for the first seat that they are named for."""
    return len(set(dict(reversed(candidates)).values()))


def _can_approve(tx: Transaction, version: Version, person: str, seat: str) -> bool:
    barred = eligibility.bar(tx.config, version, person, seat)
    return not barred and bool(eligibility.usable_proofs(tx, version, person))


def _holders(tx: Transaction, version: Version, roles: list[str]) -> list[Candidate]:
    return [
        (name, name) for name in eligibility.seats(tx.config, version, roles) if _can_approve(tx, version, name, name)
    ]


def _substitutes(tx: Transaction, version: Version, away_only: bool) -> list[Candidate]:
    people, roles = tx.config.people, tx.config.actions[version.content["action"]].approvers
    return [
        (substitute, seat)
        for seat in eligibility.seats(tx.config, version, roles)
        if (substitute := people[seat].substitute)
        and (not away_only or _is_away(people[seat], tx.now))
        and _can_approve(tx, version, substitute, seat)
    ]


def _is_away(person: Person, now: float) -> bool:
    today = datetime.fromtimestamp(now, ZoneInfo(person.timezone)).date()
    return person.away_until is not None and today <= person.away_until


def _invite(tx: Transaction, request: Request, version: Version, candidates: list[Candidate], **facts: bool) -> int:
    standing = _standing(tx, request)
    has_grant = {grant.person for grant in standing}
    filled = {grant.seat for grant in standing if grant.state == "spent"}
    mode = lowest(version.mode, modes.in_force(tx, request.action))
    for person, seat in candidates:
        if person not in has_grant and seat not in filled:
            has_grant.add(person)
            grant = grants.issue(tx, "ask", person, seat, version, mode, version.expires_at)
            tx.audit("grant.issued", lifecycle.SYSTEM, request, grant=grant.id, person=person, seat=seat, mode=mode)
            notify.queue(tx, "ask", "ask", person, request, grant, **facts)
    return len(has_grant) - len(standing)


def set_timers(tx: Transaction, version: Version) -> None:
    action = tx.config.actions[version.content["action"]]
    delays = {
        "remind": action.remind_after or max(action.ttl // 2, SHORTEST_DEFAULT_REMINDER),
        "next": action.next_after,
    }
    tx.delete(tables.timers, request_id=version.request_id)
    for kind, delay in delays.items():
        if delay and tx.now + delay < version.expires_at:
            tx.insert(
                tables.timers, request_id=version.request_id, kind=kind, version=version.number, due_at=tx.now + delay
            )
