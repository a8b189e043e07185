"""Replies as a phone writes them, signed with RSA-2048 quickly enough to keep a server busy."""

import binascii
import itertools
import re

from cryptography.hazmat.primitives.asymmetric import rsa

from outbound.targets import signing
from tests.support.configs import APPROVALS

_KEY = rsa.generate_private_key(65537, 2048)
KEY_RECORD = signing.key_record(_KEY).encode()
PLAIN = "text/plain; charset=utf-8"
_serial = itertools.count()


def code_of(ask: bytes) -> str:
    return _search(rb"SO(?:-[0-9A-Z]{4}){4}", plain_part(ask).encode() + ask)[0].decode()


def plain_part(ask: bytes) -> str:
    part = _search(rb"(?s)Content-Type: text/plain(.*?)\r\n\r\n(.*?)\r\n--(?=\S+\r\nContent-)", ask)
    decode = binascii.a2b_base64 if b"base64" in part[1] else binascii.a2b_qp
    return decode(part[2]).decode().replace("\r\n", "\n")


def _search(pattern: bytes, raw: bytes) -> re.Match[bytes]:
    found = re.search(pattern, raw)
    if found is None:
        raise LookupError(f"the mail has nothing like {pattern!r}")
    return found


def approval(ask: bytes) -> bytes:
    quote = "".join(f"> {line}\n" for line in plain_part(ask).splitlines())
    text = f"Approve\n\nSent from my iPhone\n\n> On 31 Dec 2026, at 09:12, Signoff <{APPROVALS}> wrote:\n> \n{quote}"
    return signed(code_of(ask), text.replace("\n", "\r\n").encode())


def signed(code: str, body: bytes, content_type: str = PLAIN, above: bytes = b"") -> bytes:
    """`above` is unsigned header fields, as relays add them."""
    fields = {
        "from": "Alice Tanaka <alice@acme.example>",
        "to": APPROVALS,
        "subject": f"Re: [{code}]",
        "date": "Thu, 31 Dec 2026 09:12:00 +0000",
        "message-id": f"<{next(_serial)}@acme.example>",
        "content-type": content_type,
        "content-transfer-encoding": "8bit",
    }
    header = "".join(f"{name.title()}: {value}\r\n" for name, value in fields.items())
    return above + signing.signed(_KEY, "acme.example", "bench", f"{header}\r\n".encode() + body)
