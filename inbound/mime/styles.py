"""Decides from an element's CSS declarations whether a person can see its text."""

import functools
import re
from enum import IntEnum
from typing import NamedTuple

from inbound.mime.css import Declarations

Colour = tuple[int, int, int]


class Seen(IntEnum):
    """Whether text is seen. A greater value is more hidden, so `max` combines two."""

    YES = 0
    PERHAPS = 1  # It depends on the app, the screen or dark mode.
    NO = 2


class Look(NamedTuple):
    """What an element's children inherit. A child can set size and colour again, but cannot undo `seen`."""

    seen: Seen = Seen.YES
    font_pixels: float = 16
    colour: Colour | None = (0, 0, 0)  # None is transparent.
    background: Colour = (255, 255, 255)
    keeps_line_breaks: bool = False


_LENGTH = re.compile(r"(?<![\w./])(-?\d{0,9}\.?\d{1,9})(px|pt|r?em|%|in|cm|mm|v[wh]|ex|ch)?(?![\w.])")
_PIXELS_PER_UNIT = {"pt": 4 / 3, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 4, "vh": 8, "ex": 8, "ch": 8}
_NAMED_COLOURS = {
    **{"white": "ffffff", "black": "000000", "red": "ff0000", "blue": "0000ff", "green": "008000", "yellow": "ffff00"},
    **{"gray": "808080", "grey": "808080", "silver": "c0c0c0", "snow": "fffafa", "ivory": "fffff0", "navy": "000080"},
    **{"whitesmoke": "f5f5f5", "ghostwhite": "f8f8ff", "windowtext": "000000", "window": "ffffff", "orange": "ffa500"},
}
_NO_AREA = re.compile(r"rect\(\s*+[01]\D|inset\(\s*+(?:50|100)%|circle\(\s*+0\D|(?:scale[xy]?|opacity)\(\s*+0\s*+[,)]")


@functools.lru_cache(1024)
def look_of(parent: Look, declarations: Declarations) -> Look:
    """Returns the look of an element that has these declarations."""
    style = dict(declarations)
    pixels, colour, background = parent.font_pixels, parent.colour, parent.background
    if size := style.get("font-size") or style.get("font"):
        # In `font`, a number without a unit is a weight, unless it is 0.
        lengths = (length for length in _LENGTH.finditer(size) if length[2] or not float(length[1]))
        otherwise = 16 if "font-size" in style and size != "inherit" else pixels
        pixels = next((_pixels(length, relative_to=pixels) for length in lengths), otherwise)
    if paint := style.get("background-color") or style.get("background"):
        background = _colour(paint, otherwise=background) or background
    if ink := style.get("-webkit-text-fill-color") or style.get("color"):
        colour = _colour(ink, otherwise=colour)
    keeps_line_breaks = parent.keeps_line_breaks
    if "white-space" in style:
        keeps_line_breaks = style["white-space"].startswith(("pre", "break"))
    return Look(max(parent.seen, _box_seen(style)), pixels, colour, background, keeps_line_breaks)


@functools.lru_cache(1024)
def text_seen(look: Look) -> Seen:
    """Says whether text with this look is seen, taking its size and contrast into account."""
    if look.colour is None or look.font_pixels <= 0:
        return Seen.NO
    is_faint = max(abs(ink - paint) for ink, paint in zip(look.colour, look.background, strict=True)) < 24
    return max(look.seen, Seen.PERHAPS if is_faint or look.font_pixels < 4 else Seen.YES)


def _box_seen(style: dict[str, str]) -> Seen:
    """Says whether the element as a whole is seen. Struck-through text counts as unseen: its writer took it back."""

    def length(name: str) -> float:
        match = _LENGTH.match(style.get(name, ""))
        return _pixels(match, relative_to=1 if name == "opacity" else 16) if match else 100

    is_struck = "line-through" in style.get("text-decoration", "") + style.get("text-decoration-line", "")
    is_invisible = {style.get("visibility"), style.get("content-visibility")} & {"hidden", "collapse"}
    if is_struck or is_invisible or style.get("display") == "none" or length("opacity") <= 0:
        return Seen.NO
    sizes = [length(name) for name in ("height", "max-height", "width", "max-width") if name in style]
    clips = any(style.get(name) in ("hidden", "clip") for name in ("overflow", "overflow-x", "overflow-y"))
    shifts = [length(name) for name in ("left", "right", "top", "text-indent", "margin-left", "margin-top")]
    shapes = " ".join(style.get(name, "") for name in ("clip", "clip-path", "transform", "filter"))
    has_no_area = (clips and min(sizes, default=100) < 2) or length("max-height") == 0 or _NO_AREA.search(shapes)
    is_faded = length("opacity") < 0.1 or style.get("mso-hide") == "all"
    return Seen.PERHAPS if has_no_area or is_faded or min(shifts) < -200 else Seen.YES


def _pixels(length: re.Match[str], relative_to: float) -> float:
    units = _PIXELS_PER_UNIT | {"em": relative_to, "%": relative_to / 100}
    return float(length[1]) * units.get(length[2], 1)


def _colour(value: str, otherwise: Colour | None) -> Colour | None:
    """Returns the first colour in a value, or None if it is transparent. HSL is taken as a grey of its lightness."""
    if function := re.search(r"(rgb|hsl)a?\(([^)]*)", value):
        found = re.findall(r"(\d{0,9}\.?\d{1,9})(%?)", function[2])
        numbers = [float(number) * (2.55 if percent else 1) for number, percent in found]
        if len(numbers) > 3 and numbers[3] < 0.05:
            return None
        if len(numbers) > 2:
            red, green, blue = numbers[:3] if function[1] == "rgb" else [numbers[2]] * 3
            return round(red), round(green), round(blue)
    for word in value.split():
        digits = _NAMED_COLOURS.get(word, word.removeprefix("#"))
        if word == "transparent":
            return None
        if re.fullmatch(r"[0-9a-f]{3,4}|(?:[0-9a-f]{2}){3,4}", digits):
            channels = bytes.fromhex(digits if len(digits) > 4 else "".join(2 * digit for digit in digits))
            return None if channels[3:] == b"\0" else (channels[0], channels[1], channels[2])
    return otherwise
