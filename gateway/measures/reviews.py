"""Draws a share of unasked runs for a person to judge afterwards."""

from gateway.authority import asking, eligibility, grants, lifecycle
from gateway.notices import notify
from gateway.store import tables
from gateway.store.records import Request, Version
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import (
    NoticeKind,
    Purpose,
    Topic,
)


def draw(tx: Transaction, request: Request, version: Version) -> None:
    action = tx.config.actions.get(request.action)
    if action is None or action.auto is None:
        return
    # Keyed, and drawn after the run: the agent can neither predict the lot nor see it.
    lot = tx.keyring.derive("sampling", request.id)[0]
    if int.from_bytes(lot[:8]) / 2**64 >= action.auto.sample:
        return
    people = _reviewers(tx, version)
    tx.insert(tables.reviews, request_id=request.id, action=request.action, drawn_at=tx.now)
    tx.count(request.tenant, request.action, "drawn")
    tx.audit("review.drawn", lifecycle.SYSTEM, request, people=list(people))
    for person, seat in people.items():
        # It outlasts `review_within`, so that an answer that comes after the demotion still counts.
        grant = grants.issue(tx, Purpose.REVIEW, person, seat, version, version.mode, tx.now + 2 * action.review_within)
        notify.queue(tx, NoticeKind.REVIEW, Topic.REVIEW, person, request, grant)


def _reviewers(tx: Transaction, version: Version) -> dict[str, str]:
    """Seats, by person: the approvers, and the substitutes of those who are away."""
    config = tx.config
    own = {name: name for name in eligibility.seats(config, version, config.actions[version.action].approvers)}
    away = {config.people[seat].substitute or "": seat for seat in own if asking.is_away(config.people[seat], tx.now)}
    return {
        name: seat for name, seat in away.items() if not eligibility.why_ineligible(config, version, name, seat)
    } | own
