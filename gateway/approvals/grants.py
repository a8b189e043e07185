"""A grant's code, link and check number. They are derived from the server's secret and never stored."""

import base64
import hashlib
import hmac
import re
from dataclasses import dataclass

from gateway.keyring import Keyring, new_id
from gateway.store.records import Grant, Version
from gateway.store.transaction import Transaction

MOST_WRONG_CHECKS = 5
CODE = re.compile(r"SO(?:-[0-9A-Z]{4}){4}", re.ASCII | re.IGNORECASE)
_TO_CROCKFORD = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "0123456789ABCDEFGHJKMNPQRSTVWXYZ")
_AS_CROCKFORD_READS = str.maketrans("OIL", "011")


@dataclass(frozen=True)
class Secrets:
    code: str
    check: str
    link_key: str


def _spellings(keyring: Keyring, grant: Grant) -> list[Secrets]:
    """Under the current secret, then each earlier one."""
    # The hash covers action and resource.
    bound_to = [grant.id, grant.purpose, grant.request_id, grant.version, grant.hash]
    bound_to += [grant.person, grant.address, grant.seat, grant.mode]
    spellings = []
    for material in keyring.derive("grant", [*bound_to, grant.expires_at]):
        letters = base64.b32encode(material[:10]).decode().translate(_TO_CROCKFORD)
        code = "-".join(["SO", *(letters[at : at + 4] for at in range(0, 16, 4))])
        check = str(1000 + int.from_bytes(material[10:16]) % 9000)
        spellings.append(Secrets(code, check, base64.urlsafe_b64encode(material[16:31]).decode()))
    return spellings


def digest_of(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()


def secrets_of(keyring: Keyring, grant: Grant) -> Secrets | None:
    """None if the grant was not issued here as it now stands, or its secret has been dropped."""
    return next((each for each in _spellings(keyring, grant) if digest_of(each.code) == grant.code_digest), None)


def issue(
    tx: Transaction, purpose: str, person: str, seat: str, version: Version | None, mode: str, until: float
) -> Grant:
    request_id, number, hashed = (version.request_id, version.number, version.hash) if version else (None, None, "")
    address = tx.config.people[person].email
    grant = Grant(new_id("grant", tx.now), purpose, request_id, number, hashed, person, address, seat, mode, until)
    grant.code_digest = digest_of(_spellings(tx.keyring, grant)[0].code)
    return tx.add(grant)


def codes_in(text: str) -> set[str]:
    return {"SO" + code[2:].upper().translate(_AS_CROCKFORD_READS) for code in CODE.findall(text)}


def by_code(tx: Transaction, code: str) -> Grant | None:
    grant = tx.find(Grant, code_digest=digest_of(code))
    return grant if grant and secrets_of(tx.keyring, grant) else None


def token_of(keyring: Keyring, grant: Grant, secrets: Secrets) -> str:
    return keyring.token("link", f"{grant.id}.{secrets.link_key}")


def by_token(tx: Transaction, token: str) -> Grant | None:
    grant_id, _, link_key = (tx.keyring.read_token("link", token) or "").partition(".")
    grant = tx.find(Grant, id=grant_id)
    secrets = secrets_of(tx.keyring, grant) if grant else None
    return grant if secrets and hmac.compare_digest(secrets.link_key, link_key) else None


def check_number_fits(tx: Transaction, grant: Grant, given: str) -> bool:
    """Counts a wrong number against the link. What is not four digits is no guess, and costs nothing."""
    secrets = secrets_of(tx.keyring, grant)
    if secrets is None or not re.fullmatch("[0-9]{4}", given):
        return False
    if hmac.compare_digest(secrets.check, given):
        return True
    wrong = grant.wrong_checks + 1
    tx.change(grant, wrong_checks=wrong, link_ended="wrong-checks" if wrong >= MOST_WRONG_CHECKS else grant.link_ended)
    return False


def void_all(tx: Transaction, request_id: str) -> None:
    """An approval record counts only while its grant is not void, so this voids the approvals too."""
    for grant in tx.all(Grant, request_id=request_id):
        if grant.state != "void":
            tx.change(grant, state="void")
