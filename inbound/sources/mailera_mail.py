"""A mail as Mailera gives it, in JSON, rebuilt as bytes. It has no signature, so its sender is never verified."""

import base64
import contextlib
import re
from datetime import UTC, datetime
from email.header import Header
from email.utils import format_datetime, formataddr, getaddresses
from typing import Any

from inbound.mime.screening import MAX_MESSAGE_BYTES
from inbound.sources.interface import TooLarge

_ADDRESS = re.compile(r"[\w.#$&'*+/=?^`{|}~-]{1,64}@[\w.-]{1,190}", re.ASCII)
_MESSAGE_ID = re.compile(r"<?([!-;=?-~]{1,400}@[!-;=?-~]{1,400})>?")


def received_at(mail: dict[str, Any]) -> float:
    for name in ("received_at", "created_at"):  # Not `date`, which the sender sets.
        with contextlib.suppress(KeyError, ValueError, TypeError):
            at = datetime.fromisoformat(mail[name])
            return at.replace(tzinfo=at.tzinfo or UTC).timestamp()
    return 0


def rebuilt(mail: dict[str, Any]) -> bytes:
    body = mail["body"] if isinstance(mail.get("body"), dict) else {}
    kind = "html" if body.get("html") and not body.get("text") else "plain"
    content = _utf8(body.get("html" if kind == "html" else "text"))
    if len(content) > MAX_MESSAGE_BYTES * 0.7:  # Base 64 adds the rest.
        raise TooLarge(MAX_MESSAGE_BYTES)
    message_id = _MESSAGE_ID.fullmatch(str(mail.get("message_id")))
    fields = {name.title(): ",\n ".join(_addresses(mail.get(name))) for name in ("from", "to", "cc")} | {
        "Subject": Header(_line(mail.get("subject")), "utf-8").encode(),
        "Date": format_datetime(datetime.fromtimestamp(received_at(mail), UTC)),
        "Message-ID": f"<{message_id[1]}>" if message_id else "",
        "MIME-Version": "1.0",
        "Content-Type": f"text/{kind}; charset=utf-8",
        "Content-Transfer-Encoding": "base64",
    }
    header = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    return (header.encode() + b"\n" + base64.encodebytes(content)).replace(b"\n", b"\r\n")


def _utf8(value: object) -> bytes:
    return str(value or "").encode(errors="replace")


def _line(value: object) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", _utf8(value)[:4000].decode(errors="ignore")).split())


def _addresses(value: object) -> list[str]:
    pairs: list[tuple[str, str]] = []
    for each in value[:200] if isinstance(value, list) else [value]:
        if isinstance(each, dict):
            pairs.append((_line(each.get("name")), _line(each.get("address") or each.get("email"))))
        else:
            pairs += getaddresses([_line(each)])
    return [formataddr((name[:100], address)) for name, address in pairs if _ADDRESS.fullmatch(address)]
