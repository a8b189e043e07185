"""As much of CSS as decides whether text can be seen."""

import functools
import re
from enum import IntEnum
from typing import NamedTuple

Declarations = tuple[tuple[str, str], ...]
Colour = tuple[int, int, int]


class Seen(IntEnum):
    YES = 0
    PERHAPS = 1  # It depends on the app, the screen or dark mode.
    NO = 2


class Look(NamedTuple):
    """What an element hands down. Size and colour can be set again further in; `seen` cannot."""

    seen: Seen = Seen.YES
    pixels: float = 16
    colour: Colour | None = (0, 0, 0)  # None is transparent.
    background: Colour = (255, 255, 255)
    keeps_lines: bool = False


_WANTED = re.compile(
    r"(?:^|;)\s*+(display|visibility|opacity|color|background(?:-color)?|font(?:-size)?|text-decoration(?:-line)?"
    r"|(?:max-)?(?:height|width)|overflow(?:-[xy])?|left|right|top|text-indent|margin(?:-left|-top|-bottom)?|clip(?:-path)?"
    r"|transform|mso-hide|white-space|content-visibility|-webkit-text-fill-color|filter)\s*+:([^;]{1,200})"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f])\s?)?")
_LENGTH = re.compile(r"(?<![\w./])(-?\d{0,9}\.?\d{1,9})(px|pt|r?em|%|in|cm|mm|v[wh]|ex|ch)?(?![\w.])")
_PIXELS = {"pt": 4 / 3, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 4, "vh": 8, "ex": 8, "ch": 8}
_NAMED = {
    **{"white": "ffffff", "black": "000000", "red": "ff0000", "blue": "0000ff", "green": "008000", "yellow": "ffff00"},
    **{"gray": "808080", "grey": "808080", "silver": "c0c0c0", "snow": "fffafa", "ivory": "fffff0", "navy": "000080"},
    **{"whitesmoke": "f5f5f5", "ghostwhite": "f8f8ff", "windowtext": "000000", "window": "ffffff", "orange": "ffa500"},
}
_NO_AREA = re.compile(r"rect\(\s*+[01]\D|inset\(\s*+(?:50|100)%|circle\(\s*+0\D|(?:scale[xy]?|opacity)\(\s*+0\s*+[,)]")


def uncommented(css: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "", _COMMENT.sub("", css.lower()))


def declarations(style: str) -> Declarations:
    found = {name: value.replace("!important", "").strip() for name, value in _WANTED.findall(uncommented(style))}
    return tuple(found.items())


@functools.lru_cache(1024)
def changed(look: Look, declared: Declarations) -> Look:
    style = dict(declared)
    pixels, colour, background = look.pixels, look.colour, look.background
    if size := style.get("font-size") or style.get("font"):
        sizes = (match for match in _LENGTH.finditer(size) if match[2] or not float(match[1]))
        pixels = next(
            (_pixels(match, pixels) for match in sizes), 16 if "font-size" in style and size != "inherit" else pixels
        )
    if paint := style.get("background-color") or style.get("background"):
        background = _colour(paint, background) or background
    if ink := style.get("-webkit-text-fill-color") or style.get("color"):
        colour = _colour(ink, colour)
    keeps_lines = style["white-space"].startswith(("pre", "break")) if "white-space" in style else look.keeps_lines
    return Look(max(look.seen, _box(style)), pixels, colour, background, keeps_lines)


@functools.lru_cache(1024)
def seen(look: Look) -> Seen:
    if look.colour is None or look.pixels <= 0:
        return Seen.NO
    faint = max(abs(ink - paint) for ink, paint in zip(look.colour, look.background, strict=True)) < 24
    return max(look.seen, Seen.PERHAPS if faint or look.pixels < 4 else Seen.YES)


def _box(style: dict[str, str]) -> Seen:
    def length(name: str) -> float:
        match = _LENGTH.match(style.get(name, ""))
        return _pixels(match, 1 if name == "opacity" else 16) if match else 100

    struck = "line-through" in style.get("text-decoration", "") + style.get("text-decoration-line", "")
    invisible = {style.get("visibility"), style.get("content-visibility")} & {"hidden", "collapse"}
    if struck or invisible or style.get("display") == "none" or length("opacity") <= 0:
        return Seen.NO
    sizes = [length(name) for name in ("height", "max-height", "width", "max-width") if name in style]
    cut = any(style.get(name) in ("hidden", "clip") for name in ("overflow", "overflow-x", "overflow-y"))
    shifts = [length(name) for name in ("left", "right", "top", "text-indent", "margin-left", "margin-top")]
    shapes = " ".join(style.get(name, "") for name in ("clip", "clip-path", "transform", "filter"))
    boxed_away = (cut and min(sizes, default=100) < 2) or length("max-height") == 0 or _NO_AREA.search(shapes)
    faded = length("opacity") < 0.1 or style.get("mso-hide") == "all"
    return Seen.PERHAPS if boxed_away or faded or min(shifts) < -200 else Seen.YES


def _pixels(length: re.Match[str], relative_to: float) -> float:
    unit = {"em": relative_to, "%": relative_to / 100}.get(length[2]) if length[2] in ("em", "%") else None
    return float(length[1]) * (_PIXELS.get(length[2], 1) if unit is None else unit)


def _colour(value: str, otherwise: Colour | None) -> Colour | None:
    if function := re.search(r"(rgb|hsl)a?\(([^)]*)", value):
        found = re.findall(r"(\d{0,9}\.?\d{1,9})(%?)", function[2])
        numbers = [float(number) * (2.55 if percent else 1) for number, percent in found]
        if len(numbers) > 3 and numbers[3] < 0.05:
            return None
        if len(numbers) > 2:
            red, green, blue = numbers[:3] if function[1] == "rgb" else [numbers[2]] * 3
            return round(red), round(green), round(blue)
    for word in value.split():
        digits = _NAMED.get(word, word.removeprefix("#"))
        if word == "transparent":
            return None
        if re.fullmatch(r"[0-9a-f]{3,4}|(?:[0-9a-f]{2}){3,4}", digits):
            channels = bytes.fromhex(digits if len(digits) > 4 else "".join(2 * digit for digit in digits))
            return None if channels[3:] == b"\0" else (channels[0], channels[1], channels[2])
    return otherwise
