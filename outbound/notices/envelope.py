"""A letter's headers and parts as bytes. Written directly: the standard library's generator takes milliseconds."""

import base64
import binascii
import re
import secrets
from email.utils import formataddr, formatdate

from outbound.notices.summary import Letter

_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_CODE_AT_END = re.compile(r"(.*?)( \[SO[-0-9A-Z]{20}\])?", re.DOTALL)
_LONGEST_NAME = 60
_BYTES_IN_A_WORD = 39  # RFC 2047 allows 76 characters on a line with encoded words.


def as_mail(letter: Letter, subject: str, plain: str, html: str) -> bytes:
    body = _multipart("alternative", _text_part("plain", plain), _text_part("html", html))
    if letter.draft:
        head = (
            b'Content-Type: message/rfc822; name="draft.eml"\r\nContent-Disposition: attachment; filename="draft.eml"'
        )
        body = _multipart("mixed", body, head + b"\r\n\r\n" + letter.draft)
    headers = "".join(f"{name}: {value}\r\n" for name, value in _headers(letter, subject).items() if value)
    return headers.encode("ascii") + body


def _headers(letter: Letter, subject: str) -> dict[str, str | None]:
    summary, domain = letter.summary, letter.sender_address.rpartition("@")[2]
    answered = _MESSAGE_ID.search(letter.facts.get("in_reply_to") or "")
    references = [f"<{letter.thread}@{domain}>"] * bool(letter.thread) + ([answered[0]] if answered else [])
    return {
        "From": formataddr((letter.sender_name[:_LONGEST_NAME], letter.sender_address)),
        "To": formataddr((letter.reader.name[:_LONGEST_NAME], letter.reader.address)),
        "Subject": _encoded_subject(subject),
        "Date": formatdate(letter.at, usegmt=False).replace("-0000", "+0000"),
        "Message-ID": f"<{letter.id}@{domain}>",
        "In-Reply-To": references[-1] if references else None,
        "References": "\r\n ".join(references),
        "Auto-Submitted": "auto-replied" if answered else "auto-generated",
        "X-Auto-Response-Suppress": "OOF, AutoReply, RN, NRN",  # Not All: a bounce is news.
        "x-ms-reactions": "disallow",
        "X-Signoff-Kind": letter.kind,
        "X-Signoff-Request": summary.request_id if summary else None,
        "X-Signoff-Version": str(summary.version) if summary else None,
        "Content-Language": letter.reader.language,
        "MIME-Version": "1.0",
    }


def _encoded_subject(subject: str) -> str:
    """The code stays readable in the raw header, and in one piece."""
    if subject.isascii() and "=?" not in subject:
        return subject
    parts = _CODE_AT_END.fullmatch(subject)
    assert parts is not None
    rest, words = parts[1].encode(), []
    while rest:
        word = rest[:_BYTES_IN_A_WORD].decode(errors="ignore").encode()  # Whole characters.
        words.append(f"=?utf-8?b?{base64.b64encode(word).decode()}?=")
        rest = rest[len(word) :]
    return "\r\n ".join(words) + (f"\r\n{parts[2]}" if parts[2] else "")


def _text_part(subtype: str, text: str) -> bytes:
    content = text.replace("\n", "\r\n").encode()
    encoding, encoded = "quoted-printable", binascii.b2a_qp(content)
    if len(encoded) > len(content) * 4 // 3:
        encoding, encoded = "base64", base64.encodebytes(content).replace(b"\n", b"\r\n")
    head = f"Content-Type: text/{subtype}; charset=utf-8\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n"
    return head.encode() + encoded


def _multipart(subtype: str, *parts: bytes) -> bytes:
    boundary = f"=_{secrets.token_hex(12)}".encode()
    head = b'Content-Type: multipart/%s; boundary="%s"\r\n' % (subtype.encode(), boundary)
    return head + b"".join(b"\r\n--%s\r\n%s" % (boundary, part) for part in parts) + b"\r\n--%s--\r\n" % boundary
