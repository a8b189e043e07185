"""The one way in for mail to the approvals address, whether it came over SMTP or was read from a mailbox."""

from gateway.core import Gateway
from gateway.replies import answering, bounces, enrolment, refusing, steps
from gateway.replies.steps import Arrival, Step
from gateway.store.vocabulary import Purpose
from inbound.replies.kinds import Kind


async def handle(gateway: Gateway, raw: bytes, envelope_sender: str | None = None, peer: str | None = None) -> bool:
    """True once the mail's effect is stored, False if it is refused for good. An exception means "try again".

    `envelope_sender` and `peer`, the SMTP client's address, are None for mail that was read from a mailbox.
    """
    arrival = Arrival(gateway, raw, envelope_sender, peer)
    for step in steps.STEPS:
        if reason := await step.check(arrival):
            return await _stop(arrival, step, reason)
        if step is steps.CODE and arrival.known.grant.purpose == Purpose.ENROL:
            return await enrolment.take_reply(gateway, arrival.known, arrival.mail, peer)
    await gateway.store.write(answering.apply, await arrival.work(lambda: answering.prepared(arrival)))
    return True


async def _stop(arrival: Arrival, step: Step, reason: str) -> bool:
    gateway = arrival.gateway
    if step.otherwise == "set-aside":
        gateway.refusals.add("mail.set-aside", "anonymous", arrival.kind)
        if arrival.kind == Kind.BOUNCE:
            await bounces.take(gateway, arrival.mail)
        return True
    if step.otherwise == "count":
        gateway.refusals.add("mail.refused", "anonymous", step.name)
    else:
        await refusing.refuse(gateway, arrival.known, step.name, reason, alert=step.otherwise == "alert")
    return False
