"""Checkpoints vouch for the audit chain up to one event, to someone without the secret and after it has changed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from gateway.evidence import signing
from gateway.evidence.signing import Unsound
from gateway.store import audit
from gateway.store.store import Store
from gateway.store.tables import checkpoints
from gateway.store.transaction import Transaction

Checkpoint = dict[str, Any]
KIND = "signoff-checkpoint"
_START: Checkpoint = {"seq": 0, "hash": audit.GENESIS}


def _ours(tx: Transaction) -> sa.Select[*tuple[Any, ...]]:
    return checkpoints.select().where(checkpoints.c.public_key.in_(signing.public_keys(tx.keyring)))


def _checked(tx: Transaction, query: sa.Select[*tuple[Any, ...]]) -> list[Checkpoint]:
    found = [{"kind": KIND, "format": signing.FORMAT} | row._asdict() for row in tx.execute(query)]
    for checkpoint in found:
        try:
            signing.check(checkpoint, None)
        except Unsound:
            raise audit.BrokenChain(f"the checkpoint at event {checkpoint['seq']} was changed") from None
    return found


def _latest(tx: Transaction) -> Checkpoint:
    return next(iter(_checked(tx, _ours(tx).order_by(checkpoints.c.seq.desc()).limit(1))), _START)


def passing(events: Iterable[audit.AuditEvent], known: list[Checkpoint]) -> Iterator[audit.AuditEvent]:
    """The events, as long as they lead through every one of these checkpoints."""
    hashes: dict[int, set[str]] = {}
    for checkpoint in known:
        hashes.setdefault(checkpoint["seq"], set()).add(checkpoint["hash"])
    hashes.pop(0, None)
    for event in events:
        if hashes.pop(event["seq"], {event["hash"]}) != {event["hash"]}:
            raise audit.BrokenChain(f"it was rewritten at or before event {event['seq']}, which a checkpoint signs")
        yield event
    if hashes:
        raise audit.BrokenChain(f"it was cut off: a checkpoint signs event {max(hashes)}, which is missing")


def verify(tx: Transaction, exported: Iterable[Checkpoint] = ()) -> int:
    """The number of events, if the whole chain is as it was written."""
    stored = _checked(tx, _ours(tx))
    vouched_for = max((checkpoint["seq"] for checkpoint in stored), default=0)
    events = passing(audit.linked(audit.rows(tx.connection)), [*stored, *exported])
    return sum(1 for _ in audit.sealed(events, tx.keyring, after=vouched_for))


def _next(tx: Transaction, unsealed_too: bool) -> Checkpoint:
    """Reads only what came after the latest checkpoint."""
    last = _latest(tx)
    events = audit.linked(audit.rows(tx.connection, after=last["seq"]), last["seq"], last["hash"])
    head: Mapping[str, Any] = last
    for event in events if unsealed_too else audit.sealed(events, tx.keyring):
        head = event
    if head is last and last.get("public_key") == signing.public_keys(tx.keyring)[0]:
        return last
    return signing.signed(tx.keyring, KIND, {"seq": head["seq"], "hash": head["hash"], "at": tx.now})


def _keep(tx: Transaction, checkpoint: Checkpoint) -> None:
    if not tx.row(checkpoints, seq=checkpoint["seq"], public_key=checkpoint["public_key"]):
        tx.insert(checkpoints, **{column.name: checkpoint[column.name] for column in checkpoints.columns})


async def make(store: Store, unsealed_too: bool = False) -> Checkpoint:
    """Signs the chain's head with the current secret. Raises BrokenChain rather than vouch for a changed chain."""
    checkpoint = await store.read(_next, unsealed_too)
    await store.write(_keep, checkpoint)
    return checkpoint
