"""Proves who is at a browser, by a passkey alone. Offering a challenge writes nothing, and each is answered once."""

import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from gateway.authority import credentials
from gateway.keyring import digest
from gateway.passkeys import ceremonies
from gateway.passkeys.ceremonies import Assertion, NotVerified
from gateway.store.store import Store
from gateway.store.tables import spent_challenges
from gateway.store.transaction import Transaction

CHALLENGE_SECONDS = 600
_FORGET = spent_challenges.delete().where(spent_challenges.c.expires_at <= sa.bindparam("now"))


@dataclass(frozen=True)
class Challenge:
    options: str  # The JSON with which the browser asks for a passkey.
    ticket: str  # The signed nonce and expiry, which the browser sends back with its response.


def _challenge(nonce: str) -> bytes:
    return bytes.fromhex(digest(["signoff sign in", nonce]))


def begin(store: Store) -> Challenge:
    nonce = secrets.token_hex(16)
    ticket = store.keyring().token("passkey-sign-in", [nonce, store.clock() + CHALLENGE_SECONDS])
    return Challenge(ceremonies.request_options(store.config, _challenge(nonce), []), ticket)


async def finish(store: Store, ticket: str, response: str) -> str | None:
    """Returns the person's name if the response proves who they are. Only a valid signature causes a write."""
    signed = store.keyring().read_token("passkey-sign-in", ticket)
    if signed is None:
        return None
    nonce, expires_at = signed
    try:
        assertion = await store.read(_verify, nonce, response)
    except NotVerified:
        return None
    return assertion.passkey.person if await store.write(_spend, assertion, nonce, expires_at) else None


def _verify(tx: Transaction, nonce: str, response: str) -> Assertion:
    passkey = credentials.find(tx, ceremonies.passkey_id(response))
    if passkey is None:
        raise NotVerified
    return ceremonies.asserted(tx.config, _challenge(nonce), passkey, response)


def _spend(tx: Transaction, assertion: Assertion, nonce: str, expires_at: float) -> bool:
    if expires_at <= tx.now or tx.row(spent_challenges, nonce=nonce):
        return False
    tx.execute(_FORGET, now=tx.now)
    tx.insert(spent_challenges, nonce=nonce, expires_at=expires_at)
    return credentials.note_use(tx, assertion.passkey, assertion.sign_count)
