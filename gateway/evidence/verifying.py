"""What `signoff audit verify` does with the database and with each kind of file."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gateway.evidence import checkpoints, receipts, signing
from gateway.evidence.signing import Unsound
from gateway.store import audit
from gateway.store.store import Store

_NOT_OURS = "it is no receipt, checkpoint or export in UTF-8 as Signoff writes them"


@dataclass(frozen=True)
class Finding:
    shows: list[str]
    events: int | None = None


def verify(
    file: Path | None,
    checkpoint: Path | None,
    trusted: list[str] | None,
    open_store: Callable[[], AbstractContextManager[Store]],
) -> Finding:
    known = [_about(checkpoint, lambda: _checkpoint(_document(checkpoint), trusted))] if checkpoint else []
    if file and _about(file, lambda: _is_export(file)):
        count = _about(file, lambda: sum(1 for _ in checkpoints.passing(audit.linked(_events(file)), known)))
        unsigned = [] if known else ["no signature was checked: give --checkpoint for that"]
        return Finding([f"the export is whole: {count} events", *_signers(known, trusted), *unsigned], count)
    if file:
        document = _about(file, lambda: _document(file))
        if document.get("kind") != checkpoints.KIND:
            shows = _about(file, lambda: asyncio.run(receipts.verify(document, trusted)))
            return Finding(["the receipt is valid", *shows, *_signers([document], trusted)])
        known.append(_about(file, lambda: _checkpoint(document, trusted)))
    with open_store() as store, store.reading() as tx:
        count = checkpoints.verify(tx, known)
    return Finding([f"the audit chain is whole: {count} events", *_signers(known, trusted)], count)


def _about(file: Path, read: Callable[[], Any]) -> Any:
    try:
        return read()
    except Unsound as cause:
        raise Unsound(f"{file} is not valid: {cause}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Unsound(f"{file} is not valid: {_NOT_OURS}") from None


def _document(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes(), object_pairs_hook=_without_repeats))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reader would see the first of two values, and the signature would cover the second."""
    if len(found := dict(pairs)) != len(pairs):
        raise Unsound("it has a key twice")
    return found


def _checkpoint(document: dict[str, Any], trusted: list[str] | None) -> checkpoints.Checkpoint:
    if document["kind"] != checkpoints.KIND:
        raise Unsound("it is no checkpoint")
    signing.check(document, trusted)
    return document


def _is_export(file: Path) -> bool:
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        return lines.read(7) == '{"seq":'


def _events(file: Path) -> Iterator[audit.AuditEvent]:
    with file.open(encoding="utf-8-sig") as lines:
        for line in filter(str.strip, lines):
            yield audit.imported(json.loads(line, object_pairs_hook=_without_repeats))


def _signers(documents: list[dict[str, Any]], trusted: list[str] | None) -> list[str]:
    whose = "the expected key" if trusted else "a key that you must compare with the gateway's (or give --key)"
    return [f"signed by {whose}: {document['public_key']}" for document in documents]
