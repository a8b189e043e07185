"""The checks that a mail passes before it can count, the cheap ones first. None of them changes anything."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from gateway.authority import grants
from gateway.core import Gateway
from gateway.mailroom.authentication import Authentication, authenticate
from gateway.replies import background
from gateway.replies.background import Holder
from inbound.auth import dkim
from inbound.mime import headers
from inbound.mime.screening import Screened, Unreadable, screen
from inbound.replies import kinds, reading
from inbound.replies.kinds import Kind
from inbound.replies.reading import Reading
from inbound.replies.scrubbing import scrubbed

log = logging.getLogger(__name__)
T = TypeVar("T")

_SMALL_BYTES = 32 * 1024  # Work on more leaves the event loop.


@dataclass
class Arrival:
    """A mail, and what each step has found. A field is there once its step has run."""

    gateway: Gateway
    raw: bytes
    envelope_sender: str | None = None
    peer: str | None = None
    mail: Screened = field(init=False)
    kind: Kind = field(init=False)
    known: Holder = field(init=False)
    sender: str = field(init=False)
    authentication: Authentication = field(init=False)
    reading: Reading = field(init=False)

    @property
    def message_id(self) -> str | None:
        """For the mail that answers this one to follow."""
        return next((each for each in headers.message_ids(self.mail, "message-id") if scrubbed(each) == each), None)

    async def work(self, function: Callable[[], T], more_bytes: int = 0) -> T:
        return function() if len(self.raw) + more_bytes < _SMALL_BYTES else await asyncio.to_thread(function)


# Each step gives the reason why the mail goes no further, or None.


async def _screening(arrival: Arrival) -> str | None:
    try:
        arrival.mail = await arrival.work(lambda: screen(arrival.raw))
    except Unreadable as problem:
        return str(problem)
    return None


async def _kind(arrival: Arrival) -> str | None:
    arrival.kind = await arrival.work(lambda: kinds.kind_by_header(arrival.mail, arrival.envelope_sender))
    return None if arrival.kind == Kind.REPLY else f"it is no reply: its kind is {arrival.kind}"


async def _code(arrival: Arrival) -> str | None:
    codes = grants.codes_in(headers.subject(arrival.mail))
    if len(codes) != 1:
        return "the subject has more than one code" if codes else "the subject has no code"
    if (known := await arrival.gateway.store.read(background.holder_of, codes.pop())) is None:
        return "the code in the subject was not issued here, or its holder has left the directory"
    arrival.known = known
    return None


async def _recipient(arrival: Arrival) -> str | None:
    address = arrival.gateway.config.approvals.address
    recipients = await arrival.work(lambda: headers.addresses(arrival.mail, "to", "cc"))
    return None if address in recipients else f"neither To nor Cc names {address}"


async def _sender(arrival: Arrival) -> str | None:
    if (sender := headers.sole_sender(arrival.mail)) is None:
        return "From is not exactly one plainly written address"
    arrival.sender = sender
    if sender not in arrival.known.person.addresses:
        return f"it is from {sender}, which is neither the address nor an alias of {arrival.known.grant.person}"
    return None


async def _authentication(arrival: Arrival) -> str | None:
    gateway, mail, read = arrival.gateway, arrival.mail, arrival.gateway.config.approvals.read
    proof = (arrival.known.person.signers, read.trust if read else None, gateway.resolver.text_records)
    try:
        found = await authenticate(mail, arrival.sender, *proof, gateway.store.clock(), arrival.peer)
    except dkim.TemporaryFailure:
        raise
    except Exception:
        log.exception("a mail could not be authenticated", extra={"request_id": arrival.known.grant.request_id})
        return "its signatures could not be checked"
    arrival.authentication = found
    # With To unsigned, a "yes" written to a colleague about the forwarded mail could be readdressed to us.
    if found.passed and "to" not in found.covers and kinds.follows_a_forward(mail):
        return "it answers a forwarded mail, and its To is not signed"
    # Whoever signs To signs Cc too, if the mail has one. So this Cc was added to a mail written to someone else.
    only_to, address = "to" in found.covers and "cc" not in found.covers, gateway.config.approvals.address
    if only_to and address not in await arrival.work(lambda: headers.addresses(mail, "to")):
        return "its signed To names someone else, and its Cc is not signed"
    return None if found.passed else found.cause


async def _reading(arrival: Arrival) -> str | None:
    known = await arrival.gateway.store.read(background.of, arrival.known)

    def read() -> Reading:
        return reading.read(arrival.mail, known.context(arrival.authentication.covers))

    try:
        arrival.reading = await arrival.work(read, known.size)
    except Exception:
        log.exception("a reply could not be read", extra={"request_id": arrival.known.grant.request_id})
        arrival.reading = Reading(Kind.UNREADABLE, why_unreadable="reading it failed")
    arrival.kind = arrival.reading.kind
    return None if arrival.kind in (Kind.REPLY, Kind.UNREADABLE) else f"it is no reply: its kind is {arrival.kind}"


class Step(NamedTuple):
    name: str
    check: Callable[[Arrival], Awaitable[str | None]]
    passes_if: str
    otherwise: str  # set-aside; or refused, and then: count in bulk, audit, or audit and alert the approver.


SCREENING = Step("screening", _screening, "the header can be read in only one way", "count")
KIND = Step("kind", _kind, "a person wrote it as a reply", "set-aside")
CODE = Step("code", _code, "the subject has one code, which was issued here", "count")
RECIPIENT = Step("recipient", _recipient, "it is addressed to the approvals address", "audit")
SENDER = Step("sender", _sender, "it is from the holder of the code", "alert")
AUTHENTICATION = Step("authentication", _authentication, "the sender's domain vouches for it", "alert")
READING = Step("reading", _reading, "its parts are those of a reply", "set-aside")

STEPS = (SCREENING, KIND, CODE, RECIPIENT, SENDER, AUTHENTICATION, READING)
