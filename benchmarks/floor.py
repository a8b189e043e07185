"""The least that any such server does: aiosmtpd, `dkim.verify` with a cached key, one durable commit in a thread.

Run as `python -m benchmarks.floor PORT DATABASE KEY_RECORD`.
"""

import asyncio
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import dkim
from aiosmtpd.smtp import SMTP, Envelope, Session


class Floor:
    def __init__(self, database: str, key_record: bytes) -> None:
        self._key_record, self._thread = key_record, ThreadPoolExecutor(1)
        self._database = sqlite3.connect(database, check_same_thread=False)
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE mail (raw)")

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        if not dkim.verify(envelope.original_content, dnsfunc=lambda name, timeout: self._key_record):
            return "550 no"
        await asyncio.get_running_loop().run_in_executor(self._thread, self._commit, envelope.original_content)
        return "250 OK"

    def _commit(self, raw: bytes | None) -> None:
        with self._database:
            self._database.execute("INSERT INTO mail VALUES (?)", [raw])


async def serve(port: str, database: str, key_record: str) -> None:
    floor, loop = Floor(database, key_record.encode()), asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(floor, hostname="floor.example"), "127.0.0.1", int(port))
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
