"""Reads the header fields that Signoff acts on. Nothing here raises, whatever the mail holds.

This is done by hand because `email.policy.default` decodes an encoded word inside an address without reporting a
defect, and halved the rate at which replies were read.
"""

import binascii
import itertools
import re

from inbound.mime import charsets
from inbound.mime.screening import Screened, Unreadable

MAX_TEXT_CHARACTERS = 8192  # No more of a subject, a From field or a file name is read.

_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")
_ENCODED_WORD = re.compile(r"=\?([\w.:-]{0,40})(?:\*[\w-]{1,20})?\?([bq])\?([ ->@-~]*)\?=", re.ASCII | re.IGNORECASE)
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r"\((?:[^()\\]|\\.)*+\)"
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]++"
_ADDRESS = rf"{_ATOM}(?:\.{_ATOM})*+@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)*+"
_MAILBOX = re.compile(
    rf'(?P<name>(?:{_QUOTED}|{_COMMENT}|[^"()<>@,;:\\])*+)<(?P<angled>{_ADDRESS})>\s*+(?:{_COMMENT})?'
    rf"|(?P<bare>{_ADDRESS})\s*+(?P<comment>{_COMMENT})?"
    rf"|(?P<twice>{_ADDRESS})\s*+<(?P=twice)>"
)
# An unclosed quote or comment runs to the end, so that no position is tried twice.
_LIST_PIECE = re.compile(r'"(?:[^"\\]|\\.)*+"?|\((?:[^()\\]|\\.)*+\)?|<[^<>]*+>?|[,;:]|[^"(<,;:\s]++')


def decoded(value: str) -> str:
    """Returns unstructured text on one line, with its encoded words (RFC 2047) decoded."""
    value = value[:MAX_TEXT_CHARACTERS]
    pieces: list[tuple[str | None, bytes]] = []
    at = 0
    for word in _ENCODED_WORD.finditer(value):
        if (between := value[at : word.start()]).strip() or not at:
            pieces.append((None, between.encode(errors="replace")))
        pieces.append(_bytes_of(word))
        at = word.end()
    pieces.append((None, value[at:].encode(errors="replace")))
    # Some apps cut a character in two between words.
    runs = itertools.groupby(pieces, lambda piece: piece[0])
    return " ".join(
        "".join(charsets.decode(b"".join(data for _, data in run), label or "") for label, run in runs).split()
    )


def _bytes_of(word: re.Match[str]) -> tuple[str | None, bytes]:
    """Returns an encoded word's charset label and bytes. A broken word stays as it is, with no label."""
    try:
        charsets.codec_of(word[1])
        data = binascii.a2b_base64(word[3] + "==") if word[2] in "bB" else binascii.a2b_qp(word[3], header=True)
    except (Unreadable, binascii.Error):
        return None, word[0].encode()
    return word[1].lower(), data


def subject(mail: Screened) -> str:
    return decoded(mail.value("subject"))


def addresses(mail: Screened, *fields: str) -> list[str]:
    """Returns every address in these fields, in lower case. One inside a name or a comment does not count."""
    found: list[str] = []
    for value in (value for field in fields for value in mail.values(field)):
        bare: list[str] = []
        angled: list[str] = []
        for piece in [*_LIST_PIECE.findall(value), ","]:
            if piece in ",;:":
                found += angled or bare
                bare, angled = [], []
            elif piece[0] == "<" and "@" in piece:
                angled.append(piece.strip("<> \t").rpartition(":")[2].lower())
            elif piece[0] not in '"(' and "@" in piece:
                bare.append(piece.lower())
    return found


def _sole_mailbox(mail: Screened) -> re.Match[str] | None:
    value = mail.value("from")
    return _MAILBOX.fullmatch(value) if len(value) <= MAX_TEXT_CHARACTERS else None


def sole_sender(mail: Screened) -> str | None:
    """Returns the From address, if there is exactly one and it is so plain that every parser finds the same."""
    mailbox = _sole_mailbox(mail)
    address = (mailbox["angled"] or mailbox["bare"] or mailbox["twice"]) if mailbox else None
    return address.lower() if address and "=?" not in address else None


def display_name(mail: Screened) -> str:
    """Returns the name in From, which proves nothing, or "" if there is none."""
    mailbox = _sole_mailbox(mail)
    name = mailbox["name"] or (mailbox["comment"] or "")[1:-1] if mailbox else mail.value("from").rpartition("<")[0]
    return decoded(re.sub(r'\\(.)|"', r"\1", name))


def message_ids(mail: Screened, field: str) -> list[str]:
    return _MESSAGE_ID.findall(mail.value(field))
