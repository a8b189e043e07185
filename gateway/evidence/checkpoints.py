"""A checkpoint is a signed statement of where the audit chain stood.

It vouches for the chain up to that event, even to someone who lacks the server's secret, or after the secret changed.
"""

from collections.abc import Iterable, Iterator
from typing import Final, cast

from gateway.evidence import signing
from gateway.evidence.signing import InvalidEvidence, Signed
from gateway.store import audit
from gateway.store.store import Store
from gateway.store.tables import checkpoints
from gateway.store.transaction import Transaction

KIND: Final = "signoff-checkpoint"


class Checkpoint(Signed):
    """This format is released, so its keys and their values never change."""

    seq: int  # The last event that it vouches for, or 0 if the chain was empty.
    hash: str  # That event's hash.
    at: float


async def make(store: Store, unsealed_too: bool = False) -> Checkpoint:
    """Signs the chain's head with the current secret. Raises BrokenChain rather than vouch for a changed chain."""
    checkpoint = await store.read(_of_head, unsealed_too)
    await store.write(_store, checkpoint)
    return checkpoint


def verify(tx: Transaction, exported: Iterable[Checkpoint] = ()) -> int:
    """Returns the number of events if the whole chain is as it was written, and raises BrokenChain if it is not."""
    stored = _stored(tx)
    vouched_for = max((checkpoint["seq"] for checkpoint in stored), default=0)
    events = passing(audit.linked(audit.rows(tx.connection)), [*stored, *exported])
    return sum(1 for _ in audit.sealed(events, tx.keyring, after=vouched_for))


def passing(events: Iterable[audit.AuditEvent], known: list[Checkpoint]) -> Iterator[audit.AuditEvent]:
    """Yields the events, and raises BrokenChain unless they lead through every one of these checkpoints."""
    hashes: dict[int, set[str]] = {}
    for checkpoint in known:
        hashes.setdefault(checkpoint["seq"], set()).add(checkpoint["hash"])
    hashes.pop(0, None)  # Every chain leads through the checkpoint of an empty one.
    for event in events:
        if hashes.pop(event["seq"], {event["hash"]}) != {event["hash"]}:
            raise audit.BrokenChain(f"it was rewritten at or before event {event['seq']}, which a checkpoint signs")
        yield event
    if hashes:
        raise audit.BrokenChain(f"it was cut off: a checkpoint signs event {max(hashes)}, which is missing")


def _stored(tx: Transaction, only_latest: bool = False) -> list[Checkpoint]:
    """The stored checkpoints that one of the config's secrets signed."""
    query = checkpoints.select().where(checkpoints.c.public_key.in_(signing.public_keys(tx.keyring)))
    if only_latest:
        query = query.order_by(checkpoints.c.seq.desc()).limit(1)
    found = [cast(Checkpoint, {"kind": KIND, "format": signing.FORMAT} | row._asdict()) for row in tx.execute(query)]
    for checkpoint in found:
        try:
            signing.check(checkpoint, trusted=None)
        except InvalidEvidence:
            raise audit.BrokenChain(f"the checkpoint at event {checkpoint['seq']} was changed") from None
    return found


def _of_head(tx: Transaction, unsealed_too: bool) -> Checkpoint:
    """Checks only the events after the latest checkpoint. If there are none, that checkpoint may still serve."""
    latest = next(iter(_stored(tx, only_latest=True)), None)
    seq, head = (latest["seq"], latest["hash"]) if latest else (0, audit.GENESIS)
    events = audit.linked(audit.rows(tx.connection, after=seq), seq, head)
    for event in events if unsealed_too else audit.sealed(events, tx.keyring):
        seq, head = event["seq"], event["hash"]
    if latest and latest["seq"] == seq and latest["public_key"] == signing.public_keys(tx.keyring)[0]:
        return latest
    return cast(Checkpoint, signing.signed(tx.keyring, KIND, {"seq": seq, "hash": head, "at": tx.now}))


def _store(tx: Transaction, checkpoint: Checkpoint) -> None:
    if not tx.row(checkpoints, seq=checkpoint["seq"], public_key=checkpoint["public_key"]):
        tx.insert(checkpoints, **{name: value for name, value in checkpoint.items() if name in checkpoints.columns})
