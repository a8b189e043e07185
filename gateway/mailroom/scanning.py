"""Asks ClamAV's clamd about a mail, with its INSTREAM command."""

import asyncio
import contextlib
from pathlib import Path

from gateway.config.values import Endpoint

SCAN_SECONDS = 30
_CHUNK_BYTES = 256 * 1024


class ScannerDown(Exception):
    """There is no verdict. The text says why."""


async def objection(clamd: Endpoint | Path, raw: bytes) -> str | None:
    """The name of the signature that matches, or None for a clean mail."""
    try:
        async with asyncio.timeout(SCAN_SECONDS):
            answer = await _ask(clamd, raw)
    except (OSError, EOFError, asyncio.LimitOverrunError) as error:
        raise ScannerDown(f"clamd gave no answer ({type(error).__name__})") from None
    if answer == "stream: OK":
        return None
    if answer.endswith(" FOUND"):
        return answer.removeprefix("stream: ").removesuffix(" FOUND")[:100]
    raise ScannerDown(f"clamd answered {answer[:100]!r}")


async def _ask(clamd: Endpoint | Path, raw: bytes) -> str:
    opening = asyncio.open_unix_connection(clamd) if isinstance(clamd, Path) else asyncio.open_connection(*clamd)
    reader, writer = await opening
    with contextlib.closing(writer):
        writer.write(b"zINSTREAM\0")
        for at in range(0, len(raw), _CHUNK_BYTES):
            chunk = raw[at : at + _CHUNK_BYTES]
            writer.write(len(chunk).to_bytes(4) + chunk)
            await writer.drain()
        writer.write(bytes(4))
        return (await reader.readuntil(b"\0"))[:-1].decode(errors="replace")
