"""A letter as a mail."""

import re
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined, select_autoescape

from outbound.notices import quoting
from outbound.notices.catalogue import catalogue_of
from outbound.notices.contents import contents_of
from outbound.notices.envelope import as_mail
from outbound.notices.subjects import subject_of, subject_with_code
from outbound.notices.summary import Letter

MOST_BYTES = 100_000  # Gmail clips a mail past 102 KB, and servers on the way add headers.
_ROOMS = (56_000, 48_000, 0)  # For foreign text. The proposal keeps its share of it even at 0.


def _unindented(name: str) -> str:
    """A template's indentation is for whoever reads the template."""
    return re.sub(r"(?m)^ +", "", (files("outbound.notices") / "templates" / name).read_text("utf-8"))


_templates = Environment(
    loader=FunctionLoader(_unindented),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_templates.filters |= {"quote": quoting.plain_quote, "inline": quoting.html_inline, "lines": quoting.html_quote}


@dataclass(frozen=True)
class Rendered:
    raw: bytes
    subject: str
    plain: str
    html: str


def render(letter: Letter) -> Rendered:
    words = catalogue_of(letter.reader.language)
    subject, for_replies = subject_of(letter, words), subject_with_code(letter, words)
    for room in _ROOMS:
        contents = contents_of(letter, for_replies, words, room)
        values = {"letter": contents, "view": contents.view, "ways": contents.ways, "words": words}
        plain, html = (_templates.get_template(f"notice.{form}").render(values) for form in ("txt", "html"))
        raw = as_mail(letter, subject, plain, html)
        if len(raw) - len(letter.draft or b"") <= MOST_BYTES:
            break
    return Rendered(raw, subject, plain, html)
