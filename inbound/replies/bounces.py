"""Reads what a bounce says about the mail that it returns. Anyone can write a bounce, so all of it is only a claim."""

import re
from dataclasses import dataclass

from inbound.mime import headers
from inbound.mime.screening import Screened

_READ_BYTES = 128 * 1024
_MOST_IDS = 4
_RETURNED_ID = re.compile(r"(?i)message-id:\s{0,20}(<[!-;=?-~]{1,250}>)")
_ACTION = re.compile(r"(?im)^action:[ \t]*+(\w+)")
_STATUS = re.compile(r"(?<![\d.])[45]\.\d{1,3}\.\d{1,3}(?!\.?\d)")
_NOT_FINAL = re.compile(r"(?i)[^:]{0,60}?(?:delay|warning|success|relayed|still being retried)")


@dataclass(frozen=True)
class Bounce:
    failed: bool  # False for a mere delay, or a report of success.
    status: str  # A code such as 5.1.1, or empty if the bounce gives none.
    message_ids: list[str]  # The ids that the returned mail may have had, the likeliest first.
    text: str  # Its subject and the start of its body, undecoded.


def read(mail: Screened) -> Bounce:
    subject, body = headers.subject(mail), mail.body[:_READ_BYTES].decode(errors="replace")
    actions = {action.lower() for action in _ACTION.findall(body)}
    # An approval mail has an "Action:" line of its own.
    actions &= {"failed", "delayed", "delivered", "relayed", "expanded"}
    status = _STATUS.search(body)
    message_ids = _RETURNED_ID.findall(body) + headers.message_ids(mail, "in-reply-to")
    failed = "failed" in actions if actions else not _NOT_FINAL.match(subject)
    return Bounce(
        failed=failed,
        status=status[0] if status else "",
        message_ids=message_ids[:_MOST_IDS],
        text=f"{subject}\n{body}",
    )
