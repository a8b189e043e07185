"""Takes autonomy away when the evidence turns against an action, or stops coming."""

import sqlalchemy as sa

from gateway.authority import lifecycle, modes
from gateway.measures import samples
from gateway.measures.tallies import Tally
from gateway.notices import notify
from gateway.store import tables
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import Topic
from shadow import gate
from shadow.measures import percent
from shadow.modes import Mode

_reviews = tables.reviews.c
_OF_ACTION = _reviews.action == sa.bindparam("action")
_REVIEWS_DUE = (
    sa.select(_reviews.drawn_at, _reviews.answered_at.is_not(None))
    .where(_OF_ACTION, _reviews.drawn_at.between(sa.bindparam("since"), sa.bindparam("until")))
    .order_by(_reviews.drawn_at.desc())
    .limit(gate.REVIEWS_WATCHED)
)
_LAST_ANSWER = sa.select(sa.func.max(_reviews.answered_at)).where(_OF_ACTION)


def why_demote(tx: Transaction, name: str) -> str | None:
    """Why the action must lose its autonomy, or None. Only what has happened since its promotion counts."""
    promotion, action = tx.row(tables.modes, action=name), tx.config.actions.get(name)
    if promotion is None or action is None or promotion.mode != Mode.AUTO:
        return None
    if window := gate.breached_window(samples.latest(tx, name, promotion.changed_at), action.threshold):
        threshold = percent(action.threshold)
        return f"{window.wrong} of the last {window.judged} judged were wrong; the threshold is {threshold}"
    reviews = tx.execute(_REVIEWS_DUE, action=name, since=promotion.changed_at, until=tx.now - action.review_within)
    due = [(drawn_at, answered) for drawn_at, answered in reviews]
    if gate.reviews_are_neglected(due, tx.execute(_LAST_ANSWER, action=name).scalar()):
        return f"{sum(not answered for _, answered in due)} of the last {len(due)} reviews went unanswered for too long"
    return None


def demote_if_due(tx: Transaction, name: str) -> None:
    """A demotion also drops the evidence so far, so the action must earn its autonomy anew."""
    if why := why_demote(tx, name):
        modes.change(tx, name, Mode.APPROVAL_ONLY, lifecycle.SYSTEM, why)
        tx.put(tables.demotions, {"action": name}, at=tx.now, cause=why)
        tx.delete(tables.evidence, action=name)
        tx.count(tx.config.actions[name].tenant, name, Tally.DEMOTED)
        notify.alert_owner(tx, name, Topic.DEMOTED, cause=why)
