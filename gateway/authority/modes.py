"""Each action's mode, as stored and as in force."""

import functools
import json
from typing import cast

from gateway.config.actions import Action, Auto
from gateway.keyring import canonical
from gateway.store import queues, tables
from gateway.store.records import Limits
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import State
from shadow.modes import Mode


def limits_of(action: Action) -> Limits | None:
    """The action's `auto` limits in the form that is stored; `Auto.model_validate` reads it back."""
    if action.auto is None:
        return None
    stored = json.loads(json.dumps(dict(action.auto), default=str))
    return cast(Limits, {name: value for name, value in stored.items() if name in action.auto.model_fields_set})


@functools.lru_cache(256)
def _parsed(limits: str) -> Auto:
    return Auto.model_validate(json.loads(limits))


def covers(stored: Limits | None, action: Action) -> bool:
    """Whether limits stored earlier are at least as wide as the action's today."""
    return action.auto is None or (stored is not None and action.auto.within(_parsed(canonical(stored))))


def in_force(tx: Transaction, action: str) -> Mode:
    """An action starts in shadow. A promotion holds only for the limits that it was given under, or narrower ones."""
    row = tx.row(tables.modes, action=action)
    if row is None or action not in tx.config.actions:
        return Mode.SHADOW
    if row.mode == Mode.AUTO and not covers(row.limits, tx.config.actions[action]):
        return Mode.APPROVAL_ONLY
    return Mode(row.mode)


def change(tx: Transaction, name: str, mode: Mode, actor: str, reason: str | None = None, forced: bool = False) -> None:
    """Sets the mode with no questions asked. `rollout.promotion` decides whether a step up is allowed."""
    action, previous = tx.config.actions[name], in_force(tx, name)
    tx.put(tables.modes, {"action": name}, mode=mode, changed_at=tx.now, limits=limits_of(action))
    tx.audit(
        "mode.changed", actor, tenant=action.tenant, action=name, mode=mode, was=previous, reason=reason, forced=forced
    )
    look_again(tx)


def look_again(tx: Transaction) -> None:
    """Has the sender look again at every approved request that waits for a pause to end or for its caller."""
    requests = tables.requests
    parked = requests.update().where(requests.c.state == State.APPROVED, requests.c.due_at.is_(None))
    tx.execute(parked.values(due_at=tx.now))
    tx.wake(queues.REQUESTS.name)
