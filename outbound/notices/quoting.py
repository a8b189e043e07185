"""Foreign text as a mail sets it off, and the room that it takes there."""

import re

from markupsafe import Markup

from outbound.notices.visible import defused, marked, revealed

GUTTER = "| "
# Hidden where styles apply. It stays in text made from the HTML, so no foreign line starts a line of a quote.
_HTML_GUTTER = f'<span class="gutter">{GUTTER}</span>'
# Mail apps make links of whatever looks like an address within one text node.
_LINKABLE = re.compile(r"(?<=\w)(?:\.(?=[^\W\d]{2})|:(?=//))")
_IN_A_PATH = re.compile(r"(?<=\w)/(?=\w)")
_BYTES_AROUND_A_VALUE = 60


def plain_quote(shown: str) -> str:
    return "\n".join(GUTTER + line if line else GUTTER.strip() for line in shown.split("\n"))


def html_inline(shown: str) -> Markup:
    return Markup(_IN_A_PATH.sub("/<wbr>", _LINKABLE.sub(r"<span>\g<0></span>", str(marked(shown)))))


def html_quote(shown: str) -> Markup:
    lines = str(html_inline(shown)).split("\n")
    return Markup("<br>".join(line and _HTML_GUTTER + line for line in lines))


def weight(shown: str) -> int:
    """Its bytes in both parts of the mail, before transfer encoding."""
    return len(plain_quote(shown).encode()) + len(html_quote(shown).encode()) + shown.count("\n")


class Room:
    """Hands out foreign text made visible, until so many bytes of a mail are used. A page has no limit."""

    def __init__(self, size: int | None = None) -> None:
        self.left = size
        self.has_cut = False
        self.has_revealed = False
        self.has_defused = False

    def holds(self, size: int) -> bool:
        """Takes the bytes if they are there."""
        if self.left is not None:
            if size > self.left:
                self.has_cut = True
                return False
            self.left -= size
        return True

    def show(self, text: str, keeping: int = 0) -> str:
        """All of the text, or its start and an ellipsis. `keeping` bytes are left for what follows it."""
        # A character stands in both parts. A flood takes less once counted, but is not worth reading to its end.
        length = len(text) if self.left is None else min(len(text), self.left // 2)
        while True:
            is_whole = length == len(text)
            kept = text if is_whole else text[:length] + "…"
            shown = defused(spelled := revealed(kept))
            if self.left is None:
                break
            size = weight(shown) + _BYTES_AROUND_A_VALUE
            available = self.left if is_whole else self.left - keeping
            if size <= available or length == 0:
                self.left = max(self.left - size, 0)
                break
            length = max(min(length * (self.left - keeping) // size * 9 // 10, length - 1), 0)
        self.has_cut |= not is_whole
        self.has_revealed |= spelled != kept
        self.has_defused |= shown != spelled
        return shown


class Full(Exception):
    pass


class Gauge(Room):
    """Counts as a room does, but stops where that would cut: it runs while the store's other writers wait."""

    def show(self, text: str, keeping: int = 0) -> str:
        most = (self.left or 0) // 2
        if len(text) > most or len(spelled := revealed(text)) > most:
            raise Full
        if not self.holds(weight(shown := defused(spelled)) + _BYTES_AROUND_A_VALUE):
            raise Full
        return shown
