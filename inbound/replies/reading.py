"""What kind of mail this is, what its writer wrote, and what that answers."""

import email
import email.policy
import re
from dataclasses import dataclass

from inbound.mime.screening import Screened


@dataclass(frozen=True)
class Reading:
    answer: str  # approve, reject, edit or unclear
    text: str  # The writer's own words.


def kind_of(mail: Screened) -> str:
    return "automatic" if mail.value("auto-submitted").lower() not in ("", "no") else "reply"


def read(mail: Screened) -> Reading:
    part = email.message_from_bytes(mail.raw, policy=email.policy.default).get_body(("plain",))
    lines = [line.strip() for line in (part.get_content() if part else "").splitlines()]
    own = [line for line in lines if line and not re.match(r">|Sent from my \w+$|On .* wrote:$", line)]
    word = own[0].lower().rstrip(".") if own else ""
    answer = word if word == "reject" or (word == "approve" and len(own) == 1) else "unclear"
    return Reading(answer, "\n".join(own))
