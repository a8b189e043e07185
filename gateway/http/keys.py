"""API keys. Only their hashes are stored, and each call reads them afresh, so a revocation acts at once."""

import hashlib
import ipaddress
import secrets
from dataclasses import dataclass
from enum import StrEnum

from gateway.config.values import suggestion
from gateway.refusals import NotFound, Unauthorized
from gateway.store.records import Record
from gateway.store.transaction import Transaction

PREFIX = "sok_"


class KeyKind(StrEnum):
    AGENT = "agent"
    OPERATOR = "operator"


class KeyStatus(StrEnum):
    ACTIVE = "active"
    EXPIRED = "expired"
    REVOKED = "revoked"


@dataclass
class ApiKey(Record):
    table = "api_keys"

    id: str
    kind: KeyKind
    holder: str  # The name of an agent or of a person.
    digest: str
    networks: list[str]  # It works only from these, or from anywhere if there are none.
    created_at: float
    expires_at: float | None = None
    revoked_at: float | None = None

    def status_at(self, now: float) -> KeyStatus:
        if self.revoked_at is not None:
            return KeyStatus.REVOKED
        return KeyStatus.EXPIRED if self.expires_at is not None and self.expires_at <= now else KeyStatus.ACTIVE


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def _holders(tx: Transaction, kind: KeyKind) -> dict[str, str]:
    """Returns the tenant of everyone who may hold a key of this kind, by their name."""
    if kind == KeyKind.AGENT:
        return {name: agent.tenant for name, agent in tx.config.agents.items()}
    return {name: person.tenant for name, person in tx.config.people.items() if "operator" in person.roles}


def create(
    tx: Transaction, kind: KeyKind, holder: str, actor: str, lasts: int | None = None, networks: list[str] | None = None
) -> tuple[str, str]:
    """Returns the key's id, and the key itself, which cannot be read again later."""
    holders = _holders(tx, kind)
    if holder not in holders:
        raise NotFound(kind, f'there is no {kind} "{holder}"; {suggestion(holder, holders)}')
    key_id = secrets.token_hex(4)
    key = f"{PREFIX}{key_id}_{secrets.token_hex(24)}"
    stored = ApiKey(
        id=key_id,
        kind=kind,
        holder=holder,
        digest=_digest(key),
        networks=networks or [],
        created_at=tx.now,
        expires_at=tx.now + lasts if lasts else None,
    )
    tx.add(stored)
    tx.audit(
        "key.created",
        actor,
        tenant=holders[holder],
        key=key_id,
        kind=kind,
        holder=holder,
        networks=stored.networks,
        expires_at=stored.expires_at,
    )
    return key_id, key


def revoke(tx: Transaction, name: str, actor: str) -> list[str]:
    """`name` is a key's id, the key itself, or a holder's name for all of their keys. Returns the ids."""
    found = [each for each in tx.all(ApiKey) if name in (each.id, each.holder) or each.digest == _digest(name)]
    if not found:
        raise NotFound("key", "no key has this id or holder; `signoff key list` shows them")
    for each in found:
        tx.change(each, revoked_at=each.revoked_at or tx.now)
        # A key that a recovery has suspended is audited too, because this event keeps it from being reinstated.
        tenant = _holders(tx, each.kind).get(each.holder)
        tx.audit("key.revoked", actor, tenant=tenant, key=each.id, holder=each.holder)
    return [each.id for each in found]


def holder_of(tx: Transaction, key: str, client: str | None) -> str:
    """Returns `agent:NAME` or `operator:NAME`. `client` is the caller's IP address. Raises Unauthorized."""
    stored = tx.find(ApiKey, digest=_digest(key))
    if stored is None or stored.holder not in _holders(tx, stored.kind):
        raise Unauthorized("key", "the key is missing or wrong; send it as `Authorization: Bearer KEY`")
    if (status := stored.status_at(tx.now)) != KeyStatus.ACTIVE:
        raise Unauthorized(f"key-{status}", f"the key is {status}")
    if stored.networks and not _inside(client, stored.networks):
        raise Unauthorized("key-network", "the key may not be used from this network")
    return f"{stored.kind}:{stored.holder}"


def _inside(client: str | None, networks: list[str]) -> bool:
    try:
        address = ipaddress.ip_address(client or "")
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in ipaddress.ip_network(network) for network in networks)
