"""Enrolment: an operator invites, the person creates a passkey, and their verified reply confirms that very one.

The confirmation is shown only to the browser that created the passkey. Someone who can read the inbox can follow the
link and create one too, but cannot send the reply, and the person's own reply never names the intruder's passkey.
"""

import base64
import ipaddress
import re
import unicodedata

from gateway.authority import credentials, eligibility, grants
from gateway.authority.credentials import Candidate
from gateway.config.root import Config
from gateway.keyring import Keyring
from gateway.notices import notify
from gateway.store.records import Grant, Passkey
from gateway.store.tables import passkey_invitations
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import NoticeKind, Purpose, Topic

_WITHOUT_LOOKALIKES = str.maketrans("IO", "89")  # Base 32 has neither digit.
_NOT_TYPED = re.compile(r"[\W_ー]")  # An input method may turn a hyphen into the long vowel mark.


def obstacle(config: Config) -> str | None:
    """Why nobody can enrol under this config, if so."""
    if config.server.public_url is None:
        return "passkeys need server.public_url"
    if config.approvals.read is None:
        return "a passkey is confirmed by a reply, which needs approvals.read"
    try:
        ipaddress.ip_address(credentials.relying_party(config))
    except ValueError:
        return None
    return "browsers make no passkeys for an IP address; give server.public_url a host name, such as localhost"


def invite(tx: Transaction, person: str, actor: str, lasts: float) -> Grant:
    """Replaces the person's earlier invitation."""
    withdraw(tx, person, actor)
    grant = grants.issue_invitation(tx, Purpose.PASSKEY, person, tx.now + lasts)
    tx.insert(passkey_invitations, person=person, grant_id=grant.id)
    credentials.audit(tx, "passkey.invited", actor, person, grant=grant.id)
    notify.queue(tx, NoticeKind.ASK, Topic.PASSKEY_INVITATION, person, None, grant, until=grant.expires_at)
    return grant


def withdraw(tx: Transaction, person: str, actor: str) -> bool:
    invitation = tx.row(passkey_invitations, person=person)
    if invitation:
        grants.close_invitation(tx, invitation.grant_id, used=False)
        tx.delete(passkey_invitations, person=person)
        credentials.audit(tx, "passkey.invitation-withdrawn", actor, person, grant=invitation.grant_id)
    return invitation is not None


def still_open(tx: Transaction) -> list[tuple[Grant, str | None]]:
    """Each invitation, with the id of the passkey that waits for its confirmation."""
    found = [(tx.get(Grant, id=row.grant_id), row.passkey_id) for row in tx.rows(passkey_invitations)]
    return [(grant, created) for grant, created in found if is_open(tx, grant)]


def is_open(tx: Transaction, grant: Grant) -> bool:
    live = grant.purpose == Purpose.PASSKEY and grant.is_live_at(tx.now)
    latest = tx.row(passkey_invitations, person=grant.person, grant_id=grant.id)
    return live and latest is not None and eligibility.is_holder(tx.config, grant)


def propose(tx: Transaction, grant_id: str, candidate: Candidate) -> str | None:
    """The confirmation that the reply must carry; None if the invitation has closed or the passkey is enrolled."""
    grant = tx.get(Grant, id=grant_id)
    if not is_open(tx, grant) or tx.find(Passkey, id=candidate.id):
        return None
    made = {"passkey_id": candidate.id, "public_key": candidate.public_key, "sign_count": candidate.sign_count}
    tx.update(passkey_invitations, {"person": grant.person}, **made)
    _audit(tx, "passkey.created", grant, passkey=candidate.id)
    return _confirmations(tx.keyring, grant, candidate)[0]


def confirm(tx: Transaction, grant_id: str, own_words: str, in_reply_to: str | None) -> bool:
    """Takes an authenticated reply to an invitation, and tells its writer what came of it."""
    grant = tx.get(Grant, id=grant_id)
    row = tx.row(passkey_invitations, person=grant.person, grant_id=grant.id)
    if row is None or not is_open(tx, grant):
        cause = "closed"
    elif row.passkey_id is None or tx.find(Passkey, id=row.passkey_id):
        cause = "not-created"
    else:
        candidate = Candidate(row.passkey_id, row.public_key, row.sign_count)
        # A line of its own: "I never made PK-..." is no confirmation.
        lines = {_as_typed(line) for line in own_words[:2000].splitlines()}
        if not lines.isdisjoint(map(_as_typed, _confirmations(tx.keyring, grant, candidate))):
            _enrol(tx, grant, candidate, in_reply_to)
            return True
        cause = "mismatch"
    _audit(tx, "passkey.refused", grant, cause=cause)
    notify.answer_back(tx, NoticeKind.CLARIFY, Topic.PASSKEY, None, grant, cause=cause, in_reply_to=in_reply_to)
    return False


def _enrol(tx: Transaction, grant: Grant, candidate: Candidate, in_reply_to: str | None) -> None:
    credentials.add(tx, grant.person, grant.address, candidate)
    grants.close_invitation(tx, grant.id, used=True)
    tx.delete(passkey_invitations, person=grant.person)
    _audit(tx, "passkey.added", grant, passkey=candidate.id)
    notify.queue(tx, NoticeKind.RECEIPT, Topic.PASSKEY_ADDED, grant.person, None, grant, in_reply_to=in_reply_to)


def _confirmations(keyring: Keyring, grant: Grant, candidate: Candidate) -> list[str]:
    """Keyed, so that nobody can search for a second passkey with the same confirmation."""
    derived = keyring.derive("passkey-confirmation", [grant.id, candidate.id, candidate.public_key.hex()])
    spelled = [base64.b32encode(material[:5]).decode().translate(_WITHOUT_LOOKALIKES) for material in derived]
    return [f"PK-{letters[:4]}-{letters[4:]}" for letters in spelled]


def _as_typed(line: str) -> str:
    plain = unicodedata.normalize("NFKC", line).upper()
    return "" if "?" in plain else _NOT_TYPED.sub("", plain)


def _audit(tx: Transaction, event: str, grant: Grant, **data: str) -> None:
    credentials.audit(tx, event, f"person:{grant.person}", grant.person, grant=grant.id, **data)
