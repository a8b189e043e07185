"""Background work."""

import sqlalchemy as sa

from gateway.approvals import asking, lifecycle
from gateway.core import Gateway
from gateway.jobs import Job
from gateway.store import tables
from gateway.store.records import State
from gateway.store.transaction import Transaction

_BATCH = 50
_PENDING = sa.select(tables.requests.c.id).where(tables.requests.c.state == State.PENDING)


async def follow_directory(gateway: Gateway) -> None:
    """A request whose approvers have lost their roles, addresses or passkeys would wait in vain until it expires."""
    store = gateway.store
    pending = await store.read(lambda tx: list(tx.execute(_PENDING).scalars()))
    for at in range(0, len(pending), _BATCH):
        for request_id in await store.read(_stranded, pending[at : at + _BATCH]):
            await store.write(_ask_again, request_id)


def _stranded(tx: Transaction, request_ids: list[str]) -> list[str]:
    return [each for each in request_ids if asking.is_out_of_reach(tx, lifecycle.find(tx, each))]


def _ask_again(tx: Transaction, request_id: str) -> None:
    request = lifecycle.load(tx, request_id)
    if asking.is_out_of_reach(tx, request):
        why = "those who were asked can no longer meet the quorum"
        asking.ask(tx, request, lifecycle.current(tx, request), lifecycle.SYSTEM, why)


# Jobs start afresh with each new config.
JOBS = [Job("directory", "sender", 900, follow_directory)]
