"""A letter as a mail."""

from dataclasses import dataclass
from email.utils import formataddr, formatdate

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from outbound.notices.summary import Letter
from outbound.targets.composing import new_message, set_header, set_subject

_templates = Environment(
    loader=PackageLoader("outbound.notices"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
)


@dataclass(frozen=True)
class Rendered:
    raw: bytes
    subject: str
    plain: str
    html: str


def render(letter: Letter) -> Rendered:
    summary, message = letter.summary, new_message()
    plain, html = (_templates.get_template(f"notice.{form}").render(vars(letter)) for form in ("txt", "html"))
    subject = f"Signoff: {letter.topic}" + (f" [{letter.offer.code}]" if letter.offer else "")
    set_header(message, "From", formataddr((letter.sender_name, letter.sender_address)))
    set_header(message, "To", formataddr((letter.reader.name, letter.reader.address)))
    set_subject(message, subject)
    set_header(message, "Date", formatdate(letter.at))
    set_header(message, "Message-ID", f"<{letter.id}@{letter.sender_address.partition('@')[2]}>")
    set_header(message, "Auto-Submitted", "auto-generated")
    set_header(message, "X-Signoff-Kind", letter.kind)
    if summary:
        set_header(message, "X-Signoff-Request", summary.request_id)
        set_header(message, "X-Signoff-Version", str(summary.version))
    message.set_content(plain, cte="quoted-printable")
    message.add_alternative(html, subtype="html", cte="quoted-printable")
    if letter.draft:
        message.add_attachment(letter.draft, "application", "octet-stream", filename="draft.eml")
    return Rendered(message.as_bytes(), subject, plain, html)
