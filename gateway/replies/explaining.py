"""A saved mail's way through the handler's own steps, with nothing changed, and as far as what is at hand allows."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway.authority import decisions, eligibility, lifecycle
from gateway.config.root import Config
from gateway.core import Gateway
from gateway.mailroom.authentication import authenticate
from gateway.providers.dns import Resolver
from gateway.replies import background, steps
from gateway.replies.steps import Arrival
from gateway.store.records import Grant, Version
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import Proof, Purpose
from inbound.auth.dkim import TemporaryFailure
from inbound.mime import headers
from inbound.mime.screening import Screened, Unreadable, screen
from inbound.replies import kinds, reading
from inbound.replies.kinds import Kind
from inbound.replies.reading import Context, Reading
from inbound.replies.scrubbing import scrubbed


class Finding(NamedTuple):
    step: str
    result: str  # passed, failed or skipped
    note: str


@dataclass
class Explanation:
    reading: Reading
    findings: list[Finding] = field(default_factory=list)


async def explain(raw: bytes, config: Config | None, gateway: Gateway | None, use_dns: bool) -> Explanation:
    """`gateway` is None where there is no database to ask. The mail is read even if an earlier step would refuse it."""
    try:
        mail = screen(raw)
    except Unreadable as problem:
        return Explanation(
            Reading(Kind.UNREADABLE, why_unreadable=str(problem)), [Finding("screening", "failed", str(problem))]
        )
    findings = [Finding("screening", "passed", "the header can be read in only one way")]
    if (kind := kinds.kind_by_header(mail)) != Kind.REPLY:
        return Explanation(Reading(kind), [*findings, Finding("kind", "failed", f"by its header, its kind is {kind}")])
    findings.append(Finding("kind", "passed", "a person wrote it as a reply"))
    context = await _with_database(gateway, mail, use_dns, findings) if gateway else None
    if context is None:
        if gateway is None:
            findings.append(Finding("code", "skipped", "there is no database to look it up in"))
        context = await _alone(config, mail, use_dns, findings)
    return Explanation(reading.read(mail, context), [each._replace(note=scrubbed(each.note)) for each in findings])


async def _with_database(gateway: Gateway, mail: Screened, use_dns: bool, findings: list[Finding]) -> Context | None:

    arrival = steps.Arrival(gateway, mail.raw)
    arrival.mail = mail
    for step in (steps.CODE, steps.RECIPIENT, steps.SENDER, steps.AUTHENTICATION):
        if step is steps.AUTHENTICATION and not (use_dns and hasattr(arrival, "sender")):
            findings.append(Finding(step.name, "skipped", "there is no sender to check" if use_dns else "--no-dns"))
            continue
        try:
            reason = await step.check(arrival)
        except TemporaryFailure as failure:
            reason = f"DNS does not answer, so the sender would be told to try again: {failure}"
        findings.append(Finding(step.name, "failed" if reason else "passed", reason or step.passes_if))
        if reason and step is steps.CODE:
            return None
    findings.append(await gateway.store.read(_standing, arrival.known.grant))
    return (await gateway.store.read(background.of, arrival.known)).context(_covers(arrival))


def _covers(arrival: Arrival) -> tuple[str, ...]:
    return arrival.authentication.covers if hasattr(arrival, "authentication") else ()


def _standing(tx: Transaction, grant: Grant) -> Finding:

    if grant.request_id is None:
        return Finding("grant", "passed", f"it is {grant.person}'s {grant.purpose} invitation, which is {grant.state}")
    request = lifecycle.find(tx, grant.request_id)
    about = f"{grant.person}'s grant for version {grant.version} of {request.id}, which is {request.state_at(tx.now)}"
    version = tx.get(Version, request_id=request.id, number=grant.version)
    barred = decisions.why_closed(tx, grant, request) or eligibility.why_ineligible(
        tx.config, version, grant.person, grant.seat
    )
    if not barred and grant.purpose == Purpose.ASK:
        barred = eligibility.why_proof_falls_short(tx.config, version, grant.person, Proof.REPLY)
    if barred:
        return Finding("grant", "failed", f"a reply cannot approve now ({barred}): {about}")
    return Finding("grant", "passed", f"a reply can approve: {about}")


async def _alone(config: Config | None, mail: Screened, use_dns: bool, findings: list[Finding]) -> Context:
    """With no grant to go by, the writer is whoever From names."""
    sender = headers.sole_sender(mail)
    person = next((each for each in config.people.values() if sender in each.addresses), None) if config else None
    names = (person.name,) if person else ()
    us = (config.approvals.name, config.approvals.address) if config else ()
    if sender is None:
        findings.append(Finding("sender", "failed", "From is not exactly one plainly written address"))
        return Context()
    if config and person is None:
        findings.append(Finding("sender", "failed", f"nobody in the directory has the address {sender}"))
    else:
        findings.append(Finding("sender", "passed", f"it is from {sender}"))
    if not use_dns:
        findings.append(Finding("authentication", "skipped", "--no-dns"))
        return Context(names, us)

    trust = config.approvals.read.trust if config and config.approvals.read else None
    lookup = Resolver(config.server.dns if config else []).text_records
    try:
        found = await authenticate(mail, sender, person.signers if person else [], trust, lookup, time.time())
    except TemporaryFailure as failure:
        findings.append(Finding("authentication", "failed", f"DNS does not answer: {failure}"))
        return Context(names, us)
    findings.append(Finding("authentication", "passed" if found.passed else "failed", found.cause))
    return Context(names, us, covers=found.covers)
