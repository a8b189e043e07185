"""Has ClamAV's daemon, clamd, scan a mail for viruses, with its INSTREAM command."""

import asyncio
import contextlib
from pathlib import Path

from gateway.config.values import Endpoint

SCAN_SECONDS = 30
_CHUNK_BYTES = 256 * 1024


class NoAnswer(Exception):
    """clamd did not say whether the mail is clean. The message says why."""


async def virus_in(address: Endpoint | Path, raw: bytes) -> str | None:
    """Returns clamd's name for what it found, or None for a clean mail. Raises NoAnswer."""
    try:
        async with asyncio.timeout(SCAN_SECONDS):
            answer = await _ask(address, raw)
    except (OSError, EOFError, asyncio.LimitOverrunError) as error:
        raise NoAnswer(f"clamd gave no answer ({type(error).__name__})") from None
    if answer == "stream: OK":
        return None
    if answer.endswith(" FOUND"):
        return answer.removeprefix("stream: ").removesuffix(" FOUND")[:100]
    raise NoAnswer(f"clamd answered {answer[:100]!r}")


async def _ask(address: Endpoint | Path, raw: bytes) -> str:
    if isinstance(address, Path):
        reader, writer = await asyncio.open_unix_connection(address)
    else:
        reader, writer = await asyncio.open_connection(*address)
    with contextlib.closing(writer):
        writer.write(b"zINSTREAM\0")
        for at in range(0, len(raw), _CHUNK_BYTES):
            chunk = raw[at : at + _CHUNK_BYTES]
            writer.write(len(chunk).to_bytes(4) + chunk)
            await writer.drain()
        writer.write(bytes(4))  # A chunk of length 0 ends the stream.
        return (await reader.readuntil(b"\0"))[:-1].decode(errors="replace")
