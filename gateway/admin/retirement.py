"""Moves what earlier secrets signed and sealed to the current one, so that they can be dropped."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Any, Literal

import sqlalchemy as sa

from gateway.admin import rotation, suspension
from gateway.authority import asking, credentials, grants, lifecycle
from gateway.config.values import ConfigError
from gateway.evidence import checkpoints
from gateway.keyring import Keyring
from gateway.refusals import Conflict
from gateway.store import tables
from gateway.store.records import ApprovalRecord, Grant, Request, Version
from gateway.store.store import Store
from gateway.store.tables import secrets_in_use
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import NOT_STARTED, GrantState, Purpose, State

Why = Literal["routine", "leaked", "lost"]
_Renew = Callable[[Any], Any]  # From a row to its column's new value, or to None where it stays.

_ROWS_PER_COMMIT, _BYTES_PER_COMMIT = 200, 8 * 2**20
_CAUSE = "the gateway's secret was replaced"


def _current_alone(tx: Transaction) -> Keyring:
    return Keyring([tx.config.server.secret.read()])


def _not_started(tx: Transaction) -> list[Request]:
    found = [request for state in NOT_STARTED for request in tx.all(Request, state=state)]
    return [request for request in found if request.state_at(tx.now) in NOT_STARTED]


def earlier_grants(tx: Transaction) -> list[Grant]:
    """Those of an earlier secret that can still answer. Until execution starts, even a spent code can say stop."""
    live = tables.grants.select().where(tables.grants.c.state == "live", tables.grants.c.expires_at > tx.now)
    found = [Grant.of(row) for row in tx.execute(live.where(tables.grants.c.purpose != Purpose.ASK))]
    for request in _not_started(tx):
        found += [grant for grant in tx.all(Grant, request_id=request.id) if grant.state != GrantState.VOID]
    current = _current_alone(tx)
    return [grant for grant in found if grants.secrets_of(current, grant) is None]


def _renewals(keyring: Keyring, current: Keyring) -> Iterator[tuple[sa.Column[Any], _Renew]]:
    """Only what verifies is signed again, so a row that was written by hand gains nothing."""

    def signed(kind: type[Version | ApprovalRecord], purpose: str) -> _Renew:
        def renew(row: Any) -> str | None:
            facts = kind.of(row).signed_facts()
            fresh = current.sign(purpose, facts)
            return fresh if fresh != row.signature and keyring.verifies(purpose, facts, row.signature) else None

        return renew

    def sealed(name: str) -> _Renew:
        def renew(row: Any) -> bytes | None:
            plain = None if _opened(current, row._mapping[name]) is not None else _opened(keyring, row._mapping[name])
            return None if plain is None else current.seal(plain)

        return renew

    yield tables.versions.c.signature, signed(Version, "verdict")
    yield tables.approval_records.c.signature, signed(ApprovalRecord, "approval")
    # Every binary column is tried, so that a new one cannot be forgotten; what is not sealed does not open.
    for table in tables.metadata.sorted_tables:
        yield from ((column, sealed(column.name)) for column in table.c if isinstance(column.type, sa.LargeBinary))


def _opened(keyring: Keyring, value: bytes) -> bytes | None:
    try:
        return keyring.unseal(value)
    except (ConfigError, ValueError):
        return None


def _renew_column(store: Store, column: sa.Column[Any], renew: _Renew) -> int:
    """In short commits, beside a running server. A value that changes meanwhile is left as the server wrote it."""
    table, changed = column.table, 0
    batch: list[tuple[dict[str, Any], Any]] = []

    def commit() -> None:
        with store.writing() as tx:
            for where, value in batch:
                tx.update(table, where, **{column.name: value})
        batch.clear()

    with store.reading() as tx:
        for row in tx.connection.execute(table.select().where(column.is_not(None)).execution_options(yield_per=20)):
            if (value := renew(row)) is not None:
                batch.append(({each.name: row._mapping[each.name] for each in (*table.primary_key, column)}, value))
                changed += 1
                if len(batch) >= _ROWS_PER_COMMIT or sum(len(value) for _, value in batch) > _BYTES_PER_COMMIT:
                    commit()
    commit()
    return changed


def _ask_everyone_again(tx: Transaction, actor: str, why: Why) -> None:
    """Whoever has the secret and a copy of the database can derive any code or link that it gave."""
    requests, earlier = _not_started(tx), earlier_grants(tx)
    for grant in earlier:
        grants.void(tx, grant)
    concerned = {grant.request_id for grant in earlier}
    for request in requests:
        if request.state == State.MANUAL or (request.id not in concerned and request.asked):
            continue
        grants.void_all(tx, request.id)
        if why == "lost" or request.action not in tx.config.actions:
            lifecycle.hold(tx, request, _CAUSE)
        else:
            asking.ask(tx, request, lifecycle.current(tx, request), actor, _CAUSE)


def _require_ready(tx: Transaction, why: Why) -> None:
    held, in_use = rotation.fingerprints(tx.keyring), rotation.in_use(tx)
    missing = sorted(in_use - set(held))
    if why == "lost":
        if not missing:
            raise Conflict("secret", "no secret is lost: the config has every one that the database depends on")
        return
    if missing:
        raise Conflict("secret", f"server.previous_secrets lacks the secret {missing[0]}; if it is gone, use --lost")
    if held[0] not in in_use:
        raise Conflict("secret", "no server has taken up the new secret yet; reload or start each one first")
    if in_use == {held[0]} and len(held) == 1:
        raise Conflict("secret", "there is no earlier secret; `signoff secret new FILE` starts a rotation")
    if why == "routine" and (count := len(earlier_grants(tx))):
        advice = "`signoff secret status` says until when; --leaked asks again with new ones"
        raise Conflict("secret", f"{count} code(s) from an earlier secret can still answer; {advice}")


def retire(store: Store, actor: str, why: Why) -> int:
    """Gives the number of values that were signed or sealed again. If it is cut short, it can be run again."""
    with store.writing() as tx:
        _require_ready(tx, why)
        keyring, current = tx.keyring, _current_alone(tx)
        credentials.sign_afresh(tx)
        if why != "routine":
            _ask_everyone_again(tx, actor, why)
        if why == "leaked":
            suspension.suspend_passkeys(tx, actor)
            suspension.end_console_sessions(tx)
    asyncio.run(checkpoints.make(store, unsealed_too=why == "lost"))
    changed = sum(_renew_column(store, *renewal) for renewal in _renewals(keyring, current))
    with store.writing() as tx:
        retired = sorted(rotation.in_use(tx) - {rotation.fingerprints(current)[0]})
        for fingerprint in retired:
            tx.delete(secrets_in_use, fingerprint=fingerprint)
        rotation.take_into_use(tx, current)
        tx.audit("secret.retired", actor, fingerprints=retired, why=why, renewed=changed)
    return changed
