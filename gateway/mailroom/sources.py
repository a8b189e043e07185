"""The mail that a proposal answers, as the gateway itself reads it."""

from gateway.core import Gateway
from gateway.policy.case import Requester, Source
from gateway.refusals import Denied


async def read_source(
    gateway: Gateway, requester: Requester, mailbox: str, message_id: str
) -> tuple[Source, dict[str, str]]:
    """The facts for policy, and what the approver is shown: name, subject, date and text."""
    raise Denied("source", "no mailbox can be read")
