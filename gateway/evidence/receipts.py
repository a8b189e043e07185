"""One signed file that shows what was approved, by whom, and what ran. It can be checked with nothing else."""

import base64
from typing import Any

from gateway.authority import grants, lifecycle, versions
from gateway.evidence import signing
from gateway.keyring import digest
from gateway.passkeys.approving import evidence_holds
from gateway.refusals import Conflict
from gateway.store import tables
from gateway.store.records import ApprovalRecord, Grant, Request, Version
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import NOT_STARTED
from inbound.auth import dkim
from inbound.mime import headers
from inbound.mime.screening import Unreadable, screen

KIND = "signoff-receipt"
Receipt = dict[str, Any]


def make(tx: Transaction, request: Request) -> Receipt:
    if request.state_at(tx.now) in NOT_STARTED:
        # The approver's mail quotes a link that can reject until execution starts.
        raise Conflict("state", f"the request is {request.state}; it has a receipt once it has started or ended")
    version = lifecycle.current(tx, request)
    if not versions.is_intact(tx, version):
        raise Conflict("evidence", "the stored version is not one that this gateway's secrets signed")
    records = sorted(tx.all(ApprovalRecord, request_id=request.id), key=lambda record: record.at)
    executions = sorted(tx.rows(tables.executions, request_id=request.id), key=lambda row: row.attempt)
    about = ("id", "tenant", "action", "requester", "idempotency_key", "created_at", "result")
    body = {
        "issued_at": tx.now,
        "request": {name: getattr(request, name) for name in about} | {"state": request.state_at(tx.now)},
        "version": _version(version),
        "approval_records": [_record(tx, record) for record in records],
        "executions": [row._asdict() for row in executions],
    }
    return signing.signed(tx.keyring, KIND, body)


def _version(version: Version) -> dict[str, Any]:
    names = ("number", "hash", "content", "author", "makers", "verdict", "reasons", "risk", "mode", "expires_at")
    return {name: getattr(version, name) for name in names}


def _record(tx: Transaction, record: ApprovalRecord) -> dict[str, Any]:
    if not tx.keyring.verifies("approval", record.signed_facts(), record.signature):
        raise Conflict("evidence", f"the approval record {record.id} is not one that this gateway's secrets signed")
    grant = tx.get(Grant, id=record.grant_id)
    names = ("id", "version", "hash", "grant_id", "person", "seat", "answer", "proof", "mode", "at", "facts")
    evidence = base64.b64encode(tx.keyring.unseal(record.evidence)).decode() if record.evidence else None
    issued = {"purpose": grant.purpose, "address": grant.address, "code_digest": grant.code_digest}
    return {name: getattr(record, name) for name in names} | issued | {"evidence": evidence}


async def verify(receipt: Receipt, trusted: list[str] | None) -> list[str]:
    """What it shows, in sentences. Raises Unsound if any part does not hold."""
    signing.check(receipt, trusted)
    request, version = receipt["request"], receipt["version"]
    if digest(version["content"]) != version["hash"]:
        raise signing.Unsound("the payload does not match its hash")
    shown = [f"{request['id']} ({request['action']}) is {request['state']}"]
    shown.append(f"version {version['number']} has the hash {version['hash']}")
    for record in receipt["approval_records"]:
        shown.append(
            f"{record['person']} said {record['answer']} to version {record['version']}: {await _proof(record)}"
        )
    return shown + [_execution(execution, receipt) for execution in receipt["executions"]]


def _execution(execution: dict[str, Any], receipt: Receipt) -> str:
    version, tried = receipt["version"], f"try {execution['attempt']}"
    if execution["outcome"] == "not-done":
        return f"{tried} did nothing"
    if execution["hash"] != version["hash"]:
        raise signing.Unsound(f"{tried} ran something else than this version")
    records = receipt["approval_records"]
    approvals = {each["id"] for each in records if (each["answer"], each["hash"]) == ("approve", version["hash"])}
    by_records = execution["record_ids"] and approvals.issuperset(execution["record_ids"])
    if not by_records and version["verdict"] != "run":
        raise signing.Unsound(f"{tried} had neither approval records nor a verdict to run unasked")
    authority = "these approvals" if by_records else "policy's verdict"
    return f"{tried}, in {execution['mode']} on {authority}: {execution['outcome'] or 'running'}"


async def _proof(record: dict[str, Any]) -> str:
    if record["proof"] == "passkey":
        if not evidence_holds(
            record["hash"], record["grant_id"], record["facts"], base64.b64decode(record["evidence"])
        ):
            raise signing.Unsound(f"the passkey of {record['person']} did not sign this version")
        return f"the passkey {record['facts']['passkey']} signed its hash"
    key_record = record["facts"].get("key_record")
    if record["proof"] != "reply" or not key_record:
        return f"by {record['proof']}, on the gateway's word"

    async def kept_key(_: str) -> list[bytes]:
        return [key_record.encode()]

    try:
        mail = screen(base64.b64decode(record["evidence"]))
    except Unreadable as cause:
        raise signing.Unsound(f"the mail of {record['person']} cannot be read: {cause}") from None
    signer = record["facts"]["domain"]
    # A little before the record, since the signature was checked before the record was written.
    signature = dkim.first_passing(await dkim.check(mail, lambda domain: domain == signer, kept_key, record["at"] - 60))
    if signature is None:
        raise signing.Unsound(f"the mail of {record['person']} does not verify with its key record")
    codes = {grants.digest_of(code) for code in grants.codes_in(headers.subject(mail))}
    if codes != {record["code_digest"]}:
        raise signing.Unsound(f"the mail of {record['person']} answers another grant")
    return f"a mail from {headers.sole_sender(mail)} that {signer} signed with the key {signature.selector}"
