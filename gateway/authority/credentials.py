"""People's passkeys. Each row is signed, so one that was written by hand proves nothing."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from gateway.authority import events
from gateway.config.root import Config
from gateway.store import tables
from gateway.store.records import Passkey
from gateway.store.transaction import Transaction


@dataclass(frozen=True)
class UnconfirmedPasskey:
    """A passkey that an authenticator has made, and that nobody has confirmed yet."""

    id: str
    public_key: bytes
    sign_count: int


def relying_party(config: Config) -> str:
    return (urlsplit(config.server.public_url or "").hostname or "").encode("idna").decode()


def origin(config: Config) -> str:
    """The public URL's origin as a browser spells it."""
    url, host = urlsplit(config.server.public_url or ""), relying_party(config)
    port = "" if url.port in (None, {"http": 80, "https": 443}.get(url.scheme)) else f":{url.port}"
    return f"{url.scheme}://{f'[{host}]' if ':' in host else host}{port}"


def _signed_facts(config: Config, passkey: Passkey) -> list[object]:
    # A browser offers a passkey only to the host that it was made for, so under another host it must not count.
    return [passkey.id, passkey.person, passkey.address, passkey.public_key.hex(), relying_party(config)]


def is_usable(tx: Transaction, passkey: Passkey) -> bool:
    """Whether Signoff enrolled it, and its person is still in the config under the same address."""
    person = tx.config.people.get(passkey.person)
    signed = tx.keyring.verifies("passkey", _signed_facts(tx.config, passkey), passkey.signature)
    return signed and person is not None and passkey.address in person.addresses


def of(tx: Transaction, person: str) -> list[Passkey]:
    return [passkey for passkey in tx.all(Passkey, person=person) if is_usable(tx, passkey)]


def find(tx: Transaction, passkey_id: str) -> Passkey | None:
    passkey = tx.find(Passkey, id=passkey_id)
    return passkey if passkey and is_usable(tx, passkey) else None


def add(tx: Transaction, person: str, address: str, candidate: UnconfirmedPasskey) -> Passkey:
    passkey = Passkey(
        id=candidate.id,
        person=person,
        address=address,
        public_key=candidate.public_key,
        sign_count=candidate.sign_count,
        created_at=tx.now,
    )
    passkey.signature = tx.keyring.sign("passkey", _signed_facts(tx.config, passkey))
    return tx.add(passkey)


def note_use(tx: Transaction, used: Passkey, sign_count: int) -> bool:
    """False if it has been removed since the assertion was checked, or its counter has overtaken the assertion."""
    passkey = find(tx, used.id)
    if passkey is None or passkey.public_key != used.public_key:
        return False
    if passkey.sign_count and sign_count <= passkey.sign_count:  # Synced passkeys always say 0.
        return False
    tx.change(passkey, sign_count=sign_count)
    return True


def remove(tx: Transaction, name: str, actor: str) -> list[Passkey]:
    """`name` is a passkey's id, or a person's name for all of theirs."""
    found = tx.all(Passkey, person=name) or tx.all(Passkey, id=name)
    for passkey in found:
        tx.delete(tables.passkeys, id=passkey.id)
        audit(tx, "passkey.removed", actor, passkey.person, passkey=passkey.id)
    if found:
        tx.emit(events.PasskeyRemoved(found[0].person))
    return found


def sign_afresh(tx: Transaction) -> None:
    """Passkeys outlive secrets: after a rotation they move to the new one, so that the old one can be dropped."""
    for passkey in tx.all(Passkey):
        facts = _signed_facts(tx.config, passkey)
        signature = tx.keyring.sign("passkey", facts)
        if signature != passkey.signature and tx.keyring.verifies("passkey", facts, passkey.signature):
            tx.change(passkey, signature=signature)


def audit(tx: Transaction, event: str, actor: str, person: str, **data: str) -> None:
    tenant = tx.config.people[person].tenant if person in tx.config.people else None
    tx.audit(event, actor, tenant=tenant, person=person, **data)
