"""Draws a share of unasked runs for a person to judge afterwards."""

from gateway.approvals import asking, grants, lifecycle, notify
from gateway.store import rollout_tables
from gateway.store.records import Request, Version
from gateway.store.transaction import Transaction


def draw(tx: Transaction, request: Request, version: Version) -> None:
    action = tx.config.actions.get(request.action)
    if action is None or action.auto is None:
        return
    # Keyed, and drawn after the run: the agent can neither predict the lot nor see it.
    lot = tx.keyring.derive("sampling", request.id)[0]
    if int.from_bytes(lot[:8]) / 2**64 >= action.auto.sample:
        return
    people = asking.reviewers(tx, version)
    tx.insert(rollout_tables.reviews, request_id=request.id, action=request.action, drawn_at=tx.now)
    tx.count(request.tenant, request.action, "drawn")
    tx.audit("review.drawn", lifecycle.SYSTEM, request, people=list(people))
    for person, seat in people.items():
        # It outlasts `review_within`, so that an answer that comes after the demotion still counts.
        grant = grants.issue(tx, "review", person, seat, version, version.mode, tx.now + 2 * action.review_within)
        notify.queue(tx, "review", "review", person, request, grant)
