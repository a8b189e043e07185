"""A mail's body as plain text, HTML and a list of attachments, within limits and in linear time."""

import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message

from inbound.mime import charsets, headers, html_text
from inbound.mime.screening import Screened, Unreadable, split

MAX_DEPTH = 12
MAX_PARTS = 500
MAX_FIELD_CHARACTERS = 4096
MAX_TEXT_BYTES = 4 * 2**20  # All text parts together, as they travel.

_MIME_FIELDS = ("content-type", "content-transfer-encoding", "content-disposition")


@dataclass(frozen=True)
class Attachment:
    """Any part that is not text to read. An attached mail is listed, and not opened."""

    name: str  # Empty if it has none.
    type: str
    encoding: str
    encoded: bytes = field(repr=False)
    is_reaction: bool = False  # RFC 9078

    @property
    def data(self) -> bytes:
        """May raise Unreadable."""
        return transfer_decoded(self.encoded, self.encoding)

    @property
    def size(self) -> int:
        """In bytes; close, and without decoding."""
        if self.encoding != "base64":
            return len(self.encoded)
        return (len(self.encoded) - 2 * self.encoded.count(b"\n") - self.encoded.count(b"=")) * 3 // 4


@dataclass
class Contents:
    """Text has LF line ends. Several parts of one type are joined, in their order."""

    plain: str = ""
    html: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    margins: list[bytes] = field(default_factory=list)  # What stands before the first part and after the last.
    is_plain_narrow: bool = False  # The plain text's charset is not Unicode, so it may have "?" for some characters.

    @property
    def text(self) -> str:
        """What a person sees: mail apps show the HTML, and the plain part can say anything else."""
        return html_text.visible_text(self.html) if self.html.strip() else self.plain


def contents(mail: Screened) -> Contents:
    """May raise Unreadable."""
    found = Contents()
    text_bytes = 0
    for number, (part, described) in enumerate(_parts(mail, found.margins, 0)):
        if number == MAX_PARTS:
            raise Unreadable(f"the mail has more than {MAX_PARTS} parts")
        kind, disposition = described.get_content_type(), described.get_content_disposition()
        if kind.startswith("multipart/"):
            continue
        encoding = described.get("content-transfer-encoding", "").lower()
        if kind not in ("text/plain", "text/html") or disposition not in (None, "inline"):
            name = parameter(described, "filename", "content-disposition") or parameter(described, "name")
            attachment = Attachment(headers.decoded(name), kind, encoding, part.body, disposition == "reaction")
            found.attachments.append(attachment)
            continue
        if (text_bytes := text_bytes + len(part.body)) > MAX_TEXT_BYTES:
            raise Unreadable(f"the mail has more than {MAX_TEXT_BYTES >> 20} MB of text")
        charset = parameter(described, "charset")
        text = charsets.decode(transfer_decoded(part.body, encoding), charset)
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if kind == "text/html":
            found.html += text
            continue
        if parameter(described, "format").lower() == "flowed":
            text = _unflowed(text, parameter(described, "delsp").lower() == "yes")
        found.is_plain_narrow |= not charset.lower().startswith("utf")
        found.plain += f"\n{text}" if found.plain else text
    return found


def description(part: Screened) -> Message:
    """The MIME fields alone, under compat32: the newer policies take seconds over a long one."""
    described = Message()
    for name in _MIME_FIELDS:
        if len(value := part.value(name)) > MAX_FIELD_CHARACTERS:
            raise Unreadable(f"{name.title()} is longer than {MAX_FIELD_CHARACTERS} characters")
        if value:
            described[name] = value
    return described


def parameter(described: Message, name: str, header: str = "content-type") -> str:
    if name not in described.get(header, "").lower():
        return ""
    try:
        value = described.get_param(name, "", header)
    except (TypeError, ValueError):  # RFC 2231 pieces that do not fit together.
        raise Unreadable(f"{header.title()} has broken parameters") from None
    if isinstance(value, tuple):
        return charsets.decode(value[2].encode("latin-1", "replace"), value[0] or "")
    return value


def transfer_decoded(body: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        return binascii.a2b_qp(body)
    if encoding != "base64":
        return body
    try:
        return binascii.a2b_base64(body + b"==")
    except binascii.Error:
        raise Unreadable("a part is not the base 64 that it says it is") from None


def _parts(part: Screened, margins: list[bytes], depth: int) -> Iterator[tuple[Screened, Message]]:
    described = description(part)
    yield part, described
    if described.get_content_maintype() != "multipart":
        return
    if depth == MAX_DEPTH:
        raise Unreadable(f"the parts are nested more than {MAX_DEPTH} deep")
    boundary = parameter(described, "boundary").rstrip().encode()
    for piece in _pieces(b"\r\n" + part.body, b"\r\n--" + boundary, margins):
        yield from _parts(split(piece), margins, depth + 1)


_AFTER_DELIMITER = re.compile(rb"(--)?[ \t]*+(?=\r\n|\Z)")


def _pieces(body: bytes, delimiter: bytes, margins: list[bytes]) -> Iterator[bytes]:
    start, at, near_misses = None, 0, 0
    while (at := body.find(delimiter, at)) >= 0:
        line, at = at, at + len(delimiter)
        if not (rest := _AFTER_DELIMITER.match(body, at)):
            if (near_misses := near_misses + 1) > 2 * MAX_PARTS:
                raise Unreadable(f"the mail has more than {MAX_PARTS} parts")
            continue
        if start is None:
            margins.append(body[:line])
        else:
            yield body[start:line]
        start = rest.end() + 2
        if rest[1]:
            margins.append(body[start:])
            return
    if start is None:
        raise Unreadable("the parts that the mail announces are not in it")
    yield body[start:]


def _unflowed(text: str, delete_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        rest = line.lstrip(">")
        depth, rest = len(line) - len(rest), rest.removeprefix(" ")
        if depth != open_depth or rest == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        flows = rest.endswith(" ") and rest != "-- "
        pieces.append(rest[:-1] if flows and delete_space else rest)
        open_depth = depth if flows else None
    return "".join(pieces)[1:]
