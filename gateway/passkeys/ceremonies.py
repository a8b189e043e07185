"""WebAuthn's two ceremonies: creating a passkey, and signing a challenge with one.

In both, the device must verify its user. Nothing here reads the database.
"""

import hashlib
from dataclasses import dataclass

import webauthn
from webauthn.helpers import (
    base64url_to_bytes,
    bytes_to_base64url,
    decode_credential_public_key,
    decoded_public_key_to_cryptography,
    parse_authentication_credential_json,
)
from webauthn.helpers.structs import (
    AuthenticatorSelectionCriteria,
    PublicKeyCredentialDescriptor,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from gateway.authority.credentials import UnconfirmedPasskey, origin, relying_party
from gateway.config.root import Config
from gateway.keyring import Keyring
from gateway.store.records import Grant, Passkey, ProofFacts

MOST_RESPONSE_CHARACTERS = 32_000
_MOST_ID_BYTES = 1023  # WebAuthn 3 sets this limit in section 7.1.
_TIMEOUT_MILLISECONDS = 300_000


class NotVerified(Exception):
    """What the browser sent proves nothing."""


@dataclass(frozen=True)
class Assertion:
    """A passkey's signature over a challenge, once it has been verified."""

    passkey: Passkey
    sign_count: int
    response: str  # As the browser sent it.


def creation_options(config: Config, keyring: Keyring, grant: Grant, enrolled: list[Passkey]) -> str:
    person = config.people[grant.person]
    options = webauthn.generate_registration_options(
        rp_id=relying_party(config),
        rp_name=config.approvals.name,
        # The id is the same in each try, so that a device replaces an unconfirmed passkey instead of keeping both.
        user_id=hashlib.sha256(grant.id.encode()).digest(),
        user_name=person.email,
        user_display_name=person.name,
        challenge=_creation_challenge(keyring, grant),
        timeout=_TIMEOUT_MILLISECONDS,
        authenticator_selection=AuthenticatorSelectionCriteria(
            resident_key=ResidentKeyRequirement.PREFERRED, user_verification=UserVerificationRequirement.REQUIRED
        ),
        exclude_credentials=_descriptors(enrolled),
    )
    return webauthn.options_to_json(options)


def created(config: Config, keyring: Keyring, grant: Grant, response: str) -> UnconfirmedPasskey:
    """Returns the passkey that the browser has made. Raises NotVerified."""
    try:
        made = webauthn.verify_registration_response(
            credential=response[:MOST_RESPONSE_CHARACTERS],
            expected_challenge=_creation_challenge(keyring, grant),
            expected_rp_id=relying_party(config),
            expected_origin=origin(config),
            require_user_verification=True,
        )
        decoded_public_key_to_cryptography(decode_credential_public_key(made.credential_public_key))
    except Exception as error:  # The library lets its parsers' own errors through.
        raise NotVerified from error
    if len(made.credential_id) > _MOST_ID_BYTES:
        raise NotVerified
    return UnconfirmedPasskey(bytes_to_base64url(made.credential_id), made.credential_public_key, made.sign_count)


def request_options(config: Config, challenge: bytes, allowed: list[Passkey]) -> str:
    """With nothing in `allowed`, the browser offers whichever passkeys it has for this host."""
    options = webauthn.generate_authentication_options(
        rp_id=relying_party(config),
        challenge=challenge,
        timeout=_TIMEOUT_MILLISECONDS,
        allow_credentials=_descriptors(allowed),
        user_verification=UserVerificationRequirement.REQUIRED,
    )
    return webauthn.options_to_json(options)


def passkey_id(response: str) -> str:
    """Returns the id of the passkey from which a response claims to come. Nothing is verified yet."""
    try:
        return bytes_to_base64url(parse_authentication_credential_json(response[:MOST_RESPONSE_CHARACTERS]).raw_id)
    except Exception as error:
        raise NotVerified from error


def asserted(config: Config, challenge: bytes, passkey: Passkey, response: str) -> Assertion:
    """Raises NotVerified unless the response is this passkey's signature over the challenge."""
    sign_count = sign_count_of(response, challenge, facts_of(config, passkey), earlier_count=passkey.sign_count)
    return Assertion(passkey, sign_count, response)


def facts_of(config: Config, passkey: Passkey) -> ProofFacts:
    """Returns all that a later check of an assertion needs, apart from its challenge."""
    return {
        "passkey": passkey.id,
        "public_key": bytes_to_base64url(passkey.public_key),
        "relying_party": relying_party(config),
        "origin": origin(config),
    }


def sign_count_of(response: str, challenge: bytes, facts: ProofFacts, earlier_count: int = 0) -> int:
    """Raises NotVerified unless the passkey that `facts` describe has signed the challenge."""
    try:
        return webauthn.verify_authentication_response(
            credential=response[:MOST_RESPONSE_CHARACTERS],
            expected_challenge=challenge,
            expected_rp_id=facts["relying_party"],
            expected_origin=facts["origin"],
            credential_public_key=base64url_to_bytes(facts["public_key"]),
            credential_current_sign_count=earlier_count,
            require_user_verification=True,
        ).new_sign_count
    except Exception as error:
        raise NotVerified from error


def _creation_challenge(keyring: Keyring, grant: Grant) -> bytes:
    return keyring.derive("passkey-creation", grant.id)[0]


def _descriptors(passkeys: list[Passkey]) -> list[PublicKeyCredentialDescriptor]:
    return [PublicKeyCredentialDescriptor(base64url_to_bytes(passkey.id)) for passkey in passkeys]
