"""Stands in for Alice at her text editor. NeoMutt runs it as: neomutt_editor.py TYPING.json DRAFT"""

import json
import sys
from pathlib import Path


def edited(draft, text, below, change):
    quote, dashes, signature = draft.partition("\n-- \n")
    if change:
        attribution, first_mark, quoted = quote.partition("\n>")
        if change[0] not in quoted:
            raise LookupError(f"the quote has no {change[0]!r}")
        quote = attribution + first_mark + quoted.replace(*change, 1)
    return (f"{quote}\n{text}\n" if below else f"{text}\n\n{quote}") + dashes + signature


if __name__ == "__main__":
    typing, draft = map(Path, sys.argv[1:])
    try:
        draft.write_bytes(edited(draft.read_bytes().decode(), **json.loads(typing.read_text())).encode())
    except Exception as error:
        # NeoMutt would send the draft as it was, and tell nobody.
        typing.with_suffix(".error").write_text(ascii(error))
