"""Approving with a passkey. It signs the version's hash, so anyone can check the approval from its record alone."""

from gateway.authority.answers import Answer
from gateway.config.root import Config
from gateway.keyring import Keyring, digest
from gateway.passkeys import ceremonies
from gateway.passkeys.ceremonies import Assertion, NotVerified
from gateway.store.records import Grant, Passkey, ProofFacts
from gateway.store.vocabulary import Proof, Word


def challenge(version_hash: str, grant_id: str, nonce: str) -> bytes:
    """The challenge needs no storage and no expiry, since it works only as long, and as often, as its grant does."""
    return bytes.fromhex(digest(["signoff approve", version_hash, grant_id, nonce]))


def _nonce(keyring: Keyring, grant: Grant) -> str:
    return keyring.sign("passkey-approval", grant.id)


def options(config: Config, keyring: Keyring, grant: Grant, passkeys: list[Passkey]) -> str:
    """Returns the JSON with which the browser asks for the passkey."""
    return ceremonies.request_options(config, challenge(grant.hash, grant.id, _nonce(keyring, grant)), passkeys)


def verified(
    config: Config, keyring: Keyring, grant: Grant, passkeys: list[Passkey], response: str
) -> tuple[Assertion, Answer]:
    """Checks the browser's response against `passkeys`, which are those of the grant's holder. Raises NotVerified."""
    claimed, nonce = ceremonies.passkey_id(response), _nonce(keyring, grant)
    passkey = next((passkey for passkey in passkeys if passkey.id == claimed), None)
    if passkey is None:
        raise NotVerified
    assertion = ceremonies.asserted(config, challenge(grant.hash, grant.id, nonce), passkey, response)
    facts = ceremonies.facts_of(config, passkey) | {"nonce": nonce}
    return assertion, Answer(Word.APPROVE, Proof.PASSKEY, facts=facts, evidence=response.encode())


def evidence_holds(version_hash: str, grant_id: str, facts: ProofFacts, evidence: bytes) -> bool:
    """Checks an approval record's assertion with no database, secret or network."""
    try:
        expected = challenge(version_hash, grant_id, str(facts.get("nonce")))
        ceremonies.sign_count_of(evidence.decode(errors="replace"), expected, facts)
    except NotVerified:
        return False
    return True
