"""The codec for a charset label as mail apps write it."""

import codecs
import encodings.aliases
import pkgutil
import re

from inbound.mime.screening import Unreadable

_LABELS = {
    **dict.fromkeys(["", "default", "unknown-8bit", "unknown"], "utf-8"),
    "windows-31j": "cp932",
    "windows-874": "cp874",
    "unicode-1-1-utf-7": "utf-7",
    "iso-8859-8-i": "iso-8859-8",
    "mac-roman": "macintosh",
}
# Senders declare the standard and write its vendor's superset.
_SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
    "iso2022_jp_2": "iso2022_jp_ext",  # Its own decoder raises RuntimeError on some escapes.
    "euc_jp": "euc_jis_2004",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
}
# Python also has codecs that are no charsets, such as punycode and unicode-escape.
_CHARSET = re.compile(r"utf-|iso|cp\d|euc_|shift_jis|gb|big5|koi8|mac-|hz|johab")
_MODULES = {each.name for each in pkgutil.iter_modules(encodings.__path__)} - {"aliases", "mbcs", "oem", "bz2_codec"}
_KNOWN = _MODULES | {alias for alias, module in encodings.aliases.aliases.items() if module in _MODULES}


def codec_of(label: str) -> str:
    label = label.strip().lower().removeprefix("x-")
    label = encodings.normalize_encoding(_LABELS.get(label, label))
    # Python tries an import for each unknown name, and remembers the name for ever.
    name = codecs.lookup(label).name if label in _KNOWN else ""
    name = _SUPERSETS.get(name, name)
    if not _CHARSET.match(name):
        raise Unreadable("the text is in a charset that is not known")
    return name


def decode(data: bytes, label: str) -> str:
    """Text that can be stored: UTF-7 can spell a lone surrogate, and any charset a NUL."""
    text = data.decode(codec := codec_of(label), "replace").replace("\0", "\ufffd").removeprefix("\ufeff")
    return text if codec == "utf-8" else re.sub("[\ud800-\udfff]", "\ufffd", text)
