"""Keys and passkeys that may have been withdrawn without the database knowing, until an operator vouches for each."""

import json
from typing import NamedTuple

from gateway.refusals import NotFound
from gateway.store import tables
from gateway.store.records import Passkey
from gateway.store.tables import console_tokens
from gateway.store.transaction import Transaction

_SUSPENDED = "suspended:"  # Before a passkey's signature, which then no longer verifies.


class Suspended(NamedTuple):
    id: str
    kind: str  # key or passkey
    holder: str
    created_at: float


def suspend_keys(tx: Transaction, actor: str) -> None:
    for row in tx.rows(tables.api_keys):
        if row.revoked_at is None:
            tx.update(tables.api_keys, {"id": row.id}, revoked_at=tx.now)
            tx.audit("key.suspended", actor, key=row.id, holder=row.holder)


def suspend_passkeys(tx: Transaction, actor: str) -> None:
    for passkey in tx.all(Passkey):
        if not passkey.signature.startswith(_SUSPENDED):
            tx.change(passkey, signature=_SUSPENDED + passkey.signature)
            tx.audit("passkey.suspended", actor, passkey=passkey.id, person=passkey.person)


def end_console_sessions(tx: Transaction) -> None:
    """And void its unspent links. A new one costs an operator one command."""
    tx.delete(console_tokens)


def waiting(tx: Transaction) -> list[Suspended]:
    """A key that was revoked on purpose, before or since, is not among them."""
    revoked = {json.loads(event.data)["key"] for event in tx.rows(tables.audit, event="key.revoked")}
    events = {(json.loads(event.data)["key"], event.at) for event in tx.rows(tables.audit, event="key.suspended")}
    keys = [row for row in tx.rows(tables.api_keys) if (row.id, row.revoked_at) in events and row.id not in revoked]
    passkeys = [passkey for passkey in tx.all(Passkey) if passkey.signature.startswith(_SUSPENDED)]
    return [Suspended(row.id, "key", row.holder, row.created_at) for row in keys] + [
        Suspended(passkey.id, "passkey", passkey.person, passkey.created_at) for passkey in passkeys
    ]


def reinstate(tx: Transaction, suspended_id: str, actor: str) -> Suspended:
    found = next((each for each in waiting(tx) if each.id == suspended_id), None)
    if found is None:
        raise NotFound("suspended", f'nothing suspended has the id "{suspended_id}"; `signoff reinstate` lists them')
    if found.kind == "key":
        tx.update(tables.api_keys, {"id": found.id}, revoked_at=None)
    else:
        passkey = tx.get(Passkey, id=found.id)
        tx.change(passkey, signature=passkey.signature.removeprefix(_SUSPENDED))
    tx.audit(f"{found.kind}.reinstated", actor, id=found.id, holder=found.holder)
    return found
