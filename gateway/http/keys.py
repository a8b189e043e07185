"""API keys. Only their hashes are stored, and each call reads them afresh, so a revocation acts at once."""

import hashlib
import ipaddress
import secrets

from gateway.config.values import suggestion
from gateway.refusals import NotFound, Unauthorized
from gateway.store import tables
from gateway.store.transaction import Row, Transaction

PREFIX = "sok_"


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def _holders(tx: Transaction, kind: str) -> dict[str, str]:
    """Tenants, by the name of whoever may hold a key of this kind: agent or operator."""
    if kind == "agent":
        return {name: agent.tenant for name, agent in tx.config.agents.items()}
    return {name: person.tenant for name, person in tx.config.people.items() if "operator" in person.roles}


def create(
    tx: Transaction, kind: str, holder: str, actor: str, lasts: int | None = None, networks: list[str] | None = None
) -> tuple[str, str]:
    """The key's id, and the key."""
    holders = _holders(tx, kind)
    if holder not in holders:
        raise NotFound(kind, f'there is no {kind} "{holder}"; {suggestion(holder, holders)}')
    key_id = secrets.token_hex(4)
    key = f"{PREFIX}{key_id}_{secrets.token_hex(24)}"
    terms = {
        "kind": kind,
        "holder": holder,
        "networks": networks or [],
        "expires_at": tx.now + lasts if lasts else None,
    }
    tx.insert(tables.api_keys, id=key_id, digest=_digest(key), created_at=tx.now, **terms)
    tx.audit("key.created", actor, tenant=holders[holder], key=key_id, **terms)
    return key_id, key


def revoke(tx: Transaction, name: str, actor: str) -> list[str]:
    """By a key's id, by the key itself, or all of one holder's. Gives the ids."""
    rows = [row for row in tx.rows(tables.api_keys) if name in (row.id, row.holder) or row.digest == _digest(name)]
    if not rows:
        raise NotFound("key", "no key has this id or holder; `signoff key list` shows them")
    for row in rows:
        tx.update(tables.api_keys, {"id": row.id}, revoked_at=row.revoked_at or tx.now)
        # Also for one that a recovery has suspended: this event keeps it from being reinstated.
        tx.audit("key.revoked", actor, tenant=_holders(tx, row.kind).get(row.holder), key=row.id, holder=row.holder)
    return [row.id for row in rows]


def status(row: Row, now: float) -> str:
    if row.revoked_at is not None:
        return "revoked"
    return "expired" if row.expires_at is not None and row.expires_at <= now else "active"


def holder_of(tx: Transaction, key: str, client: str | None) -> str:
    """`agent:NAME` or `operator:NAME`."""
    row = tx.row(tables.api_keys, digest=_digest(key))
    if row is None or row.holder not in _holders(tx, row.kind):
        raise Unauthorized("key", "the key is missing or wrong; send it as `Authorization: Bearer KEY`")
    if (state := status(row, tx.now)) != "active":
        raise Unauthorized(f"key-{state}", f"the key is {state}")
    if row.networks and not _inside(client, row.networks):
        raise Unauthorized("key-network", "the key may not be used from this network")
    return f"{row.kind}:{row.holder}"


def _inside(client: str | None, networks: list[str]) -> bool:
    try:
        address = ipaddress.ip_address(client or "")
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in ipaddress.ip_network(network) for network in networks)
