"""Who wrote a workflow's mail, and whether they may set the workflow going."""

from dataclasses import dataclass

from gateway.config.root import Config
from gateway.config.workflows import Workflow
from gateway.core import Gateway
from gateway.mailroom import sources
from gateway.mailroom.cleaning import Cleaned
from gateway.mailroom.opening import Opened
from gateway.refusals import Denied, Refusal, Unavailable


@dataclass(frozen=True)
class Sender:
    person: str | None = None  # Whose address it claims. They count as the maker, verified or not.
    verified: bool = False
    fault: Refusal | None = None


async def identify(gateway: Gateway, workflow: Workflow, opened: Opened) -> Sender:
    if not isinstance(mail := opened.content, Cleaned):
        return Sender()
    person = sources.person_at(gateway.config, gateway.config.mailboxes[workflow.mailbox].tenant, mail.sender)
    try:
        doubt = await sources.doubt_about_sender(gateway, workflow.mailbox, opened)
    except Unavailable as no_dns:
        return Sender(person, fault=no_dns)
    cause = _bar(gateway.config, workflow, mail, person, doubt)
    return Sender(person, doubt is None, Denied("identity", cause) if cause else None)


def _bar(config: Config, workflow: Workflow, mail: Cleaned, person: str | None, doubt: str | None) -> str | None:
    if workflow.anyone and mail.sender:
        return None  # Policy asks about every unverified sender, with a warning.
    if doubt:
        return f"unknown identity: the sender is not verified ({doubt})"
    action = config.actions[workflow.action]
    if person is None:
        return f"unknown identity: {mail.sender} is not in the directory of the tenant {action.tenant}"
    roles = workflow.senders or action.requesters
    if person not in config.holders(action.tenant, roles, workflow.mailbox):
        return f"{person} does not hold {' or '.join(roles)} for this mailbox"
    # Whoever once got a signed mail from this person could otherwise pass it on as their request.
    if {config.mailboxes[workflow.mailbox].address, *workflow.match.to}.isdisjoint([*mail.to, *mail.cc]):
        return "the mail was not written to this mailbox: To and Cc name neither its address nor one in match.to"
    return None
