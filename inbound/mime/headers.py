"""The header fields that Signoff acts on."""

import re
from email.header import decode_header, make_header
from email.utils import getaddresses

from inbound.mime.screening import Screened

_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")


def subject(mail: Screened) -> str:
    return str(make_header(decode_header(mail.value("subject"))))


def addresses(mail: Screened, *fields: str) -> list[str]:
    values = [value for field in fields for value in mail.values(field)]
    return [address.lower() for _, address in getaddresses(values) if address]


def sole_sender(mail: Screened) -> str | None:
    """The From address, if there is exactly one."""
    found = addresses(mail, "from")
    return found[0] if len(found) == 1 else None


def message_ids(mail: Screened, field: str) -> list[str]:
    return _MESSAGE_ID.findall(mail.value(field))
