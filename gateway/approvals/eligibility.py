"""Who may approve a version, with which proof, and which approval records count. Always by today's config."""

from gateway.config.root import Config
from gateway.passkeys import credentials
from gateway.policy.rules import highest_risk, raised_risk
from gateway.store.records import ApprovalRecord, Grant, Version, not_taken_back
from gateway.store.transaction import Transaction

_STRONG_ENOUGH = {"link": {"link", "reply", "passkey"}, "reply": {"reply", "passkey"}, "passkey": {"passkey"}}


def risk_of(config: Config, version: Version) -> str:
    """Never lower than when the version was made."""
    action = config.actions.get(version.content["action"])
    return highest_risk(version.risk, raised_risk(action, version.reasons)) if action else version.risk


def needs_checker(config: Config, version: Version) -> bool:
    """Whether maker-checker applies, and a link alone is too weak."""
    return risk_of(config, version) == "high" or config.actions[version.content["action"]].quorum > 1


def seats(config: Config, version: Version, roles: list[str]) -> list[str]:
    holders = config.holders(version.content["tenant"], roles, version.mailbox)
    return [name for name in holders if name not in version.makers or not needs_checker(config, version)]


def bar(config: Config, version: Version, person: str, seat: str) -> str | None:
    """Why this person cannot approve with the authority of `seat`, if they cannot."""
    action = config.actions.get(version.content["action"])
    if action is None or person not in config.people:
        return "not-eligible"
    if person in version.makers and needs_checker(config, version):
        return "maker"
    if seat not in seats(config, version, action.approvers + action.next_approvers):
        return "not-eligible"
    return None if person in (seat, config.people[seat].substitute) else "not-eligible"


def meets_own_demand(config: Config, person: str, proof: str) -> bool:
    return proof in _STRONG_ENOUGH[config.people[person].proof]


def shortfall(config: Config, version: Version, person: str, proof: str) -> str | None:
    """Why this proof cannot approve, if it cannot."""
    if proof == "reply" and version.page_only:
        return "page-only"
    too_weak = proof == "link" and needs_checker(config, version)
    return "weak-proof" if too_weak or not meets_own_demand(config, person, proof) else None


def usable_proofs(tx: Transaction, version: Version, person: str) -> list[str]:
    """Those that could approve, and that this person has a way to give."""
    config = tx.config
    available = ["reply"] if config.approvals.read else []
    if config.server.public_url:
        available += ["link", "passkey"] if credentials.of(tx, person) else ["link"]
    return [proof for proof in available if not shortfall(config, version, person, proof)]


def is_holder(config: Config, grant: Grant) -> bool:
    """A name that now stands for another address is another person."""
    return grant.person in config.people and grant.address in config.people[grant.person].addresses


def approvals(tx: Transaction, version: Version) -> list[ApprovalRecord]:
    """The records that count towards the quorum: one for a person, and one for a seat."""
    records = not_taken_back(tx.all(ApprovalRecord, request_id=version.request_id, version=version.number))
    counted: list[ApprovalRecord] = []
    for record in sorted(records, key=lambda record: record.at):
        grant = tx.find(Grant, id=record.grant_id)
        if (
            record.answer == "approve"
            and tx.keyring.verifies("approval", record.signed_facts(), record.signature)
            and record.hash == version.hash
            and grant is not None
            and (grant.purpose, grant.state) == ("ask", "spent")
            and is_holder(tx.config, grant)
            and not bar(tx.config, version, record.person, record.seat)
            and not shortfall(tx.config, version, record.person, record.proof)
            and (record.proof != "passkey" or credentials.find(tx, record.facts.get("passkey", "")))
            and all(record.person != other.person and record.seat != other.seat for other in counted)
        ):
            counted.append(record)
    return counted
