"""A mail cut down to what an agent, a model or an approver may see: visible text, masked, and capped."""

import contextlib
import re
import unicodedata
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from pydantic import BaseModel

from gateway.config.values import checked_address
from gateway.policy import sensitive
from inbound.mime import headers, parts
from inbound.mime.screening import Screened

MOST_CHARACTERS = 20_000
MOST_IN_A_LINE = 300
MOST_LISTED = 100  # Addresses, and attachments.
_MARGIN = 4000  # Masking reads past the cut, so that a secret that straddles it is still known.

# Models read these and people do not see them. The two joiners stay: Persian and emoji need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u00ad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ud800-\udfff\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e0fff]+|[\u200c\u200d\ufe0e\ufe0f]{3,}"
)


class Attached(BaseModel):
    name: str
    type: str
    size: int


@dataclass(frozen=True)
class Cleaned:
    sender: str  # Empty unless From is exactly one plain address.
    name: str
    to: list[str]
    cc: list[str]
    subject: str
    date: str  # As the sender gave it, in ISO 8601; empty if it is none.
    text: str
    truncated: bool
    attachments: list[Attached]


def cleaned(mail: Screened, text: str, attachments: list[parts.Attachment]) -> Cleaned:
    subject, body = _visible(headers.subject(mail)), _visible(text[: MOST_CHARACTERS + _MARGIN])
    masked = sensitive.mask(body, subject)
    truncated = len(masked) > MOST_CHARACTERS or len(text) > MOST_CHARACTERS + _MARGIN
    # Masks are shorter than some secrets, which moves the first cut, and half of a secret, inside the cap.
    kept = min(MOST_CHARACTERS, max(0, len(masked) - 100)) if truncated else MOST_CHARACTERS
    return Cleaned(
        sender=sender_of(mail),
        name=_line(headers.display_name(mail), subject),
        to=_plain(headers.addresses(mail, "to")),
        cc=_plain(headers.addresses(mail, "cc")),
        subject=_line(subject, body),
        date=_date(mail.value("date")),
        text=masked[:kept].strip(),
        truncated=truncated,
        attachments=[_attached(each) for each in attachments[:MOST_LISTED]],
    )


def sender_of(mail: Screened) -> str:
    return next(iter(_plain([headers.sole_sender(mail) or ""])), "")


def _visible(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _line(text: str, context: str = "") -> str:
    return sensitive.mask(" ".join(_visible(text).split()), context)[:MOST_IN_A_LINE]


def _plain(addresses: list[str]) -> list[str]:
    plain = []
    for address in addresses[:MOST_LISTED]:
        with contextlib.suppress(ValueError):
            plain.append(checked_address(address))
    return plain


def _date(value: str) -> str:
    try:
        return parsedate_to_datetime(value[:100]).isoformat()
    except (ValueError, OverflowError):
        return ""


def _attached(attachment: parts.Attachment) -> Attached:
    is_type = re.fullmatch(r"[a-z]{1,20}/[a-z0-9.+-]{1,80}", attachment.type)
    kind = attachment.type if is_type else "application/octet-stream"
    return Attached(name=_line(attachment.name), type=kind, size=max(0, attachment.size))
