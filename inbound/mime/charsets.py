"""Decodes text by its charset label, as mail apps write that label."""

import codecs
import encodings.aliases
import pkgutil
import re

import webencodings

from inbound.mime.screening import Unreadable

# Labels that the web's table lacks, or that mean something else in mail.
_MAIL_LABELS = {
    **dict.fromkeys(["", "default", "unknown-8bit", "unknown"], "utf-8"),
    **dict.fromkeys(["ascii", "us-ascii", "ansi_x3.4-1968"], "utf-8"),  # The web reads these as Windows-1252.
    **dict.fromkeys(["big5", "csbig5"], "cp950"),  # The web reads these as Hong Kong's variant, which has no "€".
    "utf-16": "utf-16",  # The byte order mark decides. The web's table says little-endian.
    "unicode-1-1-utf-7": "utf-7",
}
# Senders declare a standard charset and then write their vendor's larger one.
_SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
    "iso2022_jp_2": "iso2022_jp_ext",  # Python's own decoder for it raises RuntimeError on some escapes.
    "euc_jp": "euc_jis_2004",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
}
# Python also has codecs that are not charsets, such as punycode and zlib. A mail must not be able to name those.
_PYTHON_CHARSETS = {
    module.name
    for module in pkgutil.iter_modules(encodings.__path__)
    if re.match(r"ascii|latin_1|utf_|iso|cp\d|euc_|shift_jis|gb|big5|koi8|mac_|tis_|hz|johab", module.name)
}


def codec_of(label: str) -> str:
    """Returns the name of the Python codec for a label. Raises Unreadable if the label names no known charset."""
    label = label.strip().lower().removeprefix("x-")
    codec = _MAIL_LABELS.get(label) or _web_codec(label) or _python_codec(label)
    if codec is None:
        raise Unreadable("the text is in a charset that is not known")
    return _SUPERSETS.get(codec, codec)


def _web_codec(label: str) -> str | None:
    """Looks in the WHATWG table. It maps the charsets that browsers refuse to "replacement", which loses all text."""
    encoding = webencodings.lookup(label)
    return None if encoding is None or encoding.name in ("replacement", "x-user-defined") else encoding.codec_info.name


def _python_codec(label: str) -> str | None:
    """Finds the charsets that mail uses and the web does not, such as ISO-2022-KR, HZ, UTF-7 and cp850."""
    name = encodings.normalize_encoding(label)
    name = encodings.aliases.aliases.get(name, name)
    return codecs.lookup(name).name if name in _PYTHON_CHARSETS else None


def decode(data: bytes, label: str) -> str:
    """Returns text that a database can store: NULs, and the lone surrogates that UTF-7 can spell, are replaced."""
    codec = codec_of(label)
    text = data.decode(codec, "replace").replace("\0", "\ufffd").removeprefix("\ufeff")
    return text if codec == "utf-8" else re.sub("[\ud800-\udfff]", "\ufffd", text)
