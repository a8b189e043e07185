"""An approved mail payload as the bytes that leave."""

import email.policy
from datetime import UTC, datetime
from email.charset import Charset
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime, formataddr

from outbound.targets.interface import Order

EXECUTION_HEADER = "X-Signoff-Execution"
_SEVEN_BIT = email.policy.SMTP.clone(cte_type="7bit", refold_source="none")


def new_message() -> EmailMessage:
    return EmailMessage(_SEVEN_BIT)


def set_header(message: EmailMessage, name: str, *words: str) -> None:
    """Exactly these ASCII words. The standard library would encode a long id, which breaks threading."""
    if words:
        message.set_raw(name, "\r\n ".join(words))


def set_subject(message: EmailMessage, subject: str) -> None:
    """So that it reads back as given, even when it looks like an encoded word itself."""
    is_plain = subject.isascii() and "=?" not in subject and subject.split(" ") == subject.split()
    header = Header(subject, Charset("us-ascii" if is_plain else "utf-8"), header_name="Subject")
    set_header(message, "Subject", subject if is_plain and len(subject) < 900 else header.encode(linesep="\r\n"))


def message_id(order: Order) -> str:
    return f"<{order.idempotency_key}@{order.destination.partition('@')[2]}>"


def compose(order: Order, as_draft: bool = False) -> bytes:
    """A draft names its Bcc, and carries nothing that marks it as sent by Signoff: a person will send it."""
    payload, message = order.payload, new_message()
    set_header(message, "From", formataddr((order.sender_name, order.destination)))
    for name in ("To", "Cc", "Bcc") if as_draft else ("To", "Cc"):
        if addresses := payload.get(name.lower()):
            set_header(message, name, ",\r\n ".join(addresses))
    set_subject(message, payload["subject"])
    set_header(message, "Date", format_datetime(datetime.now(UTC)))
    if as_draft:
        set_header(message, "X-Unsent", "1")
    else:
        set_header(message, "Message-ID", message_id(order))
        set_header(message, EXECUTION_HEADER, order.request_id)
    if order.in_reply_to:
        set_header(message, "In-Reply-To", order.in_reply_to)
        set_header(message, "References", *order.references, order.in_reply_to)
    message.set_content(payload["body"], cte="quoted-printable")
    for file in payload.get("attachments", []):
        kind, _, subtype = file["content_type"].partition("/")
        if kind in ("multipart", "message"):  # These may not be base 64, and would be read as part of the mail.
            kind, subtype = "application", "octet-stream"
        message.add_attachment(order.files[file["sha256"]], kind, subtype, filename=file["filename"])
    return message.as_bytes()
