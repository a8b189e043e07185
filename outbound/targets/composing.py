"""An approved mail payload as the bytes that leave. They are 7-bit with short lines, so no relay need recode them."""

import base64
import binascii
import re
import secrets
from email.header import Header
from email.utils import formataddr, formatdate
from typing import Any
from urllib.parse import quote

from outbound.targets.interface import Order

EXECUTION_HEADER = "X-Signoff-Execution"
COPY_HEADER = "X-Signoff-Copy"
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_NAME_CHARACTERS_PER_LINE = 20
_MOST_QUOTED_BYTES = 2**21  # Quoted-printable triples what is not ASCII, past what the reconciler reads back.


def _subject(subject: str) -> str:
    """So that it reads back as given, even when it looks like an encoded word itself."""
    if subject.isascii() and "=?" not in subject and subject.split(" ") == subject.split():
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode(linesep="\r\n")


def message_id(order: Order) -> str:
    return f"<{order.idempotency_key}@{order.destination.partition('@')[2]}>"


def recipients(order: Order) -> list[str]:
    return [address for field in ("to", "cc", "bcc") for address in order.payload.get(field, [])]


def compose(order: Order, as_draft: bool = False, at: float | None = None) -> bytes:
    """A draft names its Bcc, and carries nothing that marks it as sent by Signoff: a person will send it."""
    payload = order.payload
    fields = {
        "From": formataddr((order.sender_name, order.destination)),
        "To": ",\r\n ".join(payload["to"]),
        "Cc": ",\r\n ".join(payload.get("cc", [])),
        "Subject": _subject(payload["subject"]),
        "Date": formatdate(at, usegmt=True).replace("GMT", "+0000"),
    }
    fields |= {"X-Unsent": "1"} if as_draft else {"Message-ID": message_id(order), EXECUTION_HEADER: order.request_id}
    if order.in_reply_to and _MESSAGE_ID.fullmatch(order.in_reply_to):
        thread = dict.fromkeys(filter(_MESSAGE_ID.fullmatch, [*order.references, order.in_reply_to]))
        fields |= {"In-Reply-To": order.in_reply_to, "References": "\r\n ".join(thread)}
    files = [_attachment(file, order.files[file["sha256"]]) for file in payload.get("attachments", [])]
    raw = _header(fields | {"MIME-Version": "1.0"}) + _together([_text(payload["body"]), *files])
    return with_bcc(order, raw) if as_draft else raw


def own_copy(order: Order, sent_at: float) -> bytes:
    """For the Sent folder. Its mark tells it from a provider's copy, and from our copy of another send."""
    return _header({COPY_HEADER: f"{sent_at:.6f}"}) + with_bcc(order, compose(order, at=sent_at))


def with_bcc(order: Order, raw: bytes) -> bytes:
    """For the mailbox's own copy, and for a provider that takes the recipients from the header."""
    return _header({"Bcc": ",\r\n ".join(order.payload.get("bcc", []))}) + raw


def _header(fields: dict[str, str]) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value).encode("ascii")


def _part(fields: dict[str, str], lines: bytes) -> bytes:
    return _header(fields) + b"\r\n" + lines.replace(b"\n", b"\r\n")


def _text(body: str) -> bytes:
    lines = binascii.b2a_qp(body.encode())
    fields = {"Content-Type": 'text/plain; charset="utf-8"', "Content-Transfer-Encoding": "quoted-printable"}
    if len(lines) > _MOST_QUOTED_BYTES:
        encoded = base64.encodebytes(body.replace("\n", "\r\n").encode())
        return _part(fields | {"Content-Transfer-Encoding": "base64"}, encoded)
    return _part(fields, lines if lines.endswith(b"\n") else lines + b"=\n")  # A soft break adds nothing to the text.


def _attachment(file: dict[str, Any], content: bytes) -> bytes:
    # These two may not be base 64, and would be read as part of the mail.
    is_nested = file["content_type"].startswith(("multipart/", "message/"))
    fields = {
        "Content-Type": "application/octet-stream" if is_nested else file["content_type"],
        "Content-Transfer-Encoding": "base64",
        "Content-Disposition": f"attachment;\r\n {_filename(file['filename'])}",
    }
    return _part(fields, base64.encodebytes(content))


def _filename(name: str) -> str:
    if re.fullmatch(r"[\w .,()+-]+", name, re.ASCII):
        return f'filename="{name}"'
    step = _NAME_CHARACTERS_PER_LINE  # RFC 2231: in numbered pieces, the first with the charset.
    pieces = [quote(name[at : at + step], safe="") for at in range(0, len(name), step)]
    pieces[0] = "utf-8''" + pieces[0]
    return ";\r\n ".join(f"filename*{number}*={piece}" for number, piece in enumerate(pieces))


def _together(parts: list[bytes]) -> bytes:
    if len(parts) == 1:
        return parts[0]
    boundary = f"=_{secrets.token_hex(12)}"  # Neither of the two encodings can hold "=_".
    start = _header({"Content-Type": f'multipart/mixed; boundary="{boundary}"'})
    return f"\r\n--{boundary}\r\n".encode().join([start, *parts]) + f"\r\n--{boundary}--\r\n".encode()
