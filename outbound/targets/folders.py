"""Puts mail into a mailbox's own folders: drafts into Drafts, and copies into Sent."""

import asyncio
import contextlib
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from outbound.targets.composing import EXECUTION_HEADER, compose, message_id
from outbound.targets.interface import Done, Doubtful, NotDone, Order, Result, Target

T = TypeVar("T")
Use = Literal["Drafts", "Sent"]


class MailFolder(Protocol):
    async def add(self, raw: bytes) -> Result: ...


class MaildirFolder:
    def __init__(self, inbox: Path, name: str, use: Use) -> None:
        self._inbox, self._name, self._flags = inbox, name, "DS" if use == "Drafts" else "S"

    async def add(self, raw: bytes) -> Result:
        try:
            await asyncio.to_thread(self._add, raw)
        except OSError as error:
            return NotDone(f"the Maildir {self._inbox} cannot be written: {error.strerror}", temporary=True)
        return Done()

    def _add(self, raw: bytes) -> None:
        """The file appears in one rename, so a failure leaves nothing that a mail program sees."""
        folder, inbox = self._inbox / f".{self._name}", self._inbox.stat()
        for path in (folder, folder / "tmp", folder / "new", folder / "cur"):
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                _like(inbox, path, 0o2777)
        name = f"{int(time.time())}.R{secrets.token_hex(12)}.signoff"
        unfinished = folder / "tmp" / name
        try:
            with unfinished.open("xb") as file:
                _like(inbox, unfinished, 0o666)
                file.write(raw.replace(b"\r\n", b"\n"))
                file.flush()
                os.fsync(file.fileno())
            unfinished.rename(folder / "cur" / f"{name}:2,{self._flags}")
        except OSError:
            unfinished.unlink(missing_ok=True)
            raise


def _like(inbox: os.stat_result, path: Path, bits: int) -> None:
    """Whoever can read the inbox can read this, and nobody else: the mail server may run as another user."""
    path.chmod(inbox.st_mode & bits)
    with contextlib.suppress(PermissionError):
        os.chown(path, inbox.st_uid if os.geteuid() == 0 else -1, inbox.st_gid)


class Session(Protocol):
    async def run(self, work: Callable[[IMAPClient], T]) -> T:
        """Off the event loop, logged in. Every fault is a ConnectionError."""


class ImapFolder:
    def __init__(self, session: Session, name: str | None, use: Use) -> None:
        self._session, self._name, self._use = session, name, use
        self._flags = [rb"\Draft", rb"\Seen"] if use == "Drafts" else [rb"\Seen"]

    async def add(self, raw: bytes) -> Result:
        has_begun = False

        def add(client: IMAPClient) -> Result:
            nonlocal has_begun
            name = self._found_or_made(client)
            has_begun = True
            try:
                client.append(name, raw, self._flags)
            except IMAPClientAbortError:
                raise
            except IMAPClientError as error:
                return NotDone(f"the IMAP server refused the mail: {error}", temporary="TOOBIG" not in str(error))
            return Done()

        try:
            return await self._session.run(add)
        except ConnectionError as error:
            return Doubtful(str(error)) if has_begun else NotDone(str(error), temporary=True)

    async def holds(self, order: Order) -> bool:
        """False also when the server cannot be asked just now."""

        def holds(client: IMAPClient) -> bool:
            client.select_folder(self._found_or_made(client), readonly=True)
            by_id, by_mark = ["Message-ID", message_id(order)], [EXECUTION_HEADER, order.request_id]
            return bool(client.search(["OR", "HEADER", *by_id, "HEADER", *by_mark]))

        with contextlib.suppress(ConnectionError):
            return await self._session.run(holds)
        return False

    def _found_or_made(self, client: IMAPClient) -> str:
        if not self._name and (found := client.find_special_folder(rf"\{self._use}".encode())):
            return str(found)
        spaces = client.namespace().personal if client.has_capability("NAMESPACE") else None
        name = self._name or (spaces[0][0] if spaces else "") + self._use
        if not client.folder_exists(name):
            client.create_folder(name)
            client.subscribe_folder(name)
        return name


class DraftTarget(Target):
    def __init__(self, drafts: MailFolder) -> None:
        self._drafts = drafts

    async def run(self, order: Order) -> Result:
        result = await self._drafts.add(await asyncio.to_thread(compose, order, as_draft=True))
        return Done(result={"draft": "saved"}) if isinstance(result, Done) else result
