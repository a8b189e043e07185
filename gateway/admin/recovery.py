"""Makes an earlier state of the database safe to run. Anything may have happened since, and none of it is in there."""

from collections import Counter

from gateway.admin import suspension
from gateway.authority import modes, pauses, resolutions
from gateway.notices import notify
from gateway.store import tables
from gateway.store.records import Notice, Request
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import (
    NOT_STARTED,
    State,
    Topic,
)
from shadow.modes import Mode

CAUSE = "the database was restored; this may have run or been cancelled after the backup"


def recover(tx: Transaction, actor: str) -> None:
    pauses.pause(tx, pauses.ALL, actor, "the database was restored from a backup")
    # A demotion after the backup is forgotten, so nothing runs unasked until it has been promoted again.
    for row in tx.rows(tables.modes, mode=Mode.AUTO):
        if row.action in tx.config.actions:
            modes.change(tx, row.action, Mode.APPROVAL_ONLY, actor, "the database was restored")
        else:
            tx.update(tables.modes, {"action": row.action}, mode=Mode.APPROVAL_ONLY)
    suspension.suspend_keys(tx, actor)
    suspension.suspend_passkeys(tx, actor)
    suspension.end_console_sessions(tx)
    for notice in tx.all(Notice, state="queued"):
        if notice.kind != "alert" or notice.request_id or notice.topic == "recovered":
            tx.change(notice, state="dropped", due_at=None)
    tx.update(tables.grants, {"state": "live"}, state="void")

    states = (*NOT_STARTED, State.UNKNOWN, State.EXECUTING)
    still_open = [request for state in states for request in tx.all(Request, state=state)]
    for request in still_open:
        resolutions.hold_after_restore(tx, request, actor, CAUSE)
    for action, count in Counter(request.action for request in still_open).items():
        notify.alert_owner(tx, action, Topic.RECOVERED, count=count)
    tx.audit("recovered", actor, held=len(still_open))
