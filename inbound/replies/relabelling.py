"""Guards against a signed body that is read under a Content-Type or encoding that its writer did not give it.

Some providers leave those fields unsigned, and whoever holds a copy of the mail can change them: to a boundary that an
agent planted in the quote, say, or to HTML, in which "<do not> approve" loses two words. Such a change cannot be seen,
but a body that does not fit its framing can.
"""

import re
from collections.abc import Collection

from inbound.mime import charsets, parts
from inbound.mime.parts import Contents
from inbound.mime.screening import Screened

_STOCK_MARGIN = re.compile(rb"(?:This (?:is an? |message is in )[\w /,.()-]{0,60}MIME[\w\s,.()-]{0,160})?")
_TAGS = (
    "html|head|body|meta|style|div|p|br|span|font|table|blockquote|pre|[abius]|strike|del|strong|em|img|h[1-6r]|[ou]l"
)
_OPENS_AS_HTML = re.compile(rf"\s*+[^<\n]*+\s*+(?:<[!?]|<(?:{_TAGS})[\s/>]|\Z)", re.IGNORECASE)
_BASE64 = re.compile(rb"[A-Za-z0-9+/\s]*+=?\s*+=?\s*+")
_SOFT_BREAK = re.compile(rb"[^=\s]=\r\n|=20\r\n| =\r\n")


def misfit(mail: Screened, contents: Contents, covers: Collection[str]) -> str | None:
    """Returns why the body does not fit a header field that no signature covers, or None if it fits."""
    described = parts.description(mail)
    if "content-type" not in covers and not all(_STOCK_MARGIN.fullmatch(text.strip()) for text in contents.margins):
        return "there is text outside the mail's parts, and its Content-Type is not signed"
    if described.get_content_maintype() == "multipart":
        return None
    encoding = mail.value("content-transfer-encoding").lower()
    if "content-transfer-encoding" not in covers and encoding == "base64" and not _BASE64.fullmatch(mail.body):
        return "the body is not base 64, and its Content-Transfer-Encoding is not signed"
    if "content-type" in covers:
        return None
    if contents.html and not _OPENS_AS_HTML.match(contents.html):
        return "the body does not open as HTML does, and its Content-Type is not signed"
    codec = charsets.codec_of(parts.parameter(described, "charset"))
    if codec != "utf-8" and (codec.startswith("utf-") or _is_utf8(parts.transfer_decoded(mail.body, encoding))):
        return "the body does not fit its charset, and its Content-Type is not signed"
    return None


def _is_utf8(data: bytes) -> bool:
    return not data.isascii() and data.decode(errors="ignore").encode() == data


def as_quoted_printable(mail: Screened, covers: Collection[str]) -> Screened | None:
    """Returns the mail labelled as quoted-printable, if it looks as though someone took that unsigned label off.

    Without the label, the pieces of a wrapped quoted line would be read as the writer's own lines.
    """
    name = "content-transfer-encoding"
    if name in covers or mail.value(name).lower() in ("quoted-printable", "base64"):
        return None
    if mail.value("content-type").lower().startswith("multipart/") or not _SOFT_BREAK.search(mail.body):
        return None
    others = [field for field in mail.fields if field[0].lower() != name.encode()]
    return Screened(mail.raw, [*others, (name.encode(), b"quoted-printable\r\n")], mail.body)
