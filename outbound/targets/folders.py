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
FolderUse = Literal["Drafts", "Sent"]


class MailFolder(Protocol):
    async def add(self, raw: bytes) -> Result: ...


class MaildirFolder:
    """A subfolder of a Maildir. It is made if it does not exist."""

    def __init__(self, inbox: Path, name: str, use: FolderUse) -> None:
        self._inbox, self._name = inbox, name
        self._flags = "DS" if use == "Drafts" else "S"  # D is for a draft, and S for a mail that has been seen.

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
                _copy_permissions(inbox, path, mask=0o2777)
        name = f"{int(time.time())}.R{secrets.token_hex(12)}.signoff"
        unfinished = folder / "tmp" / name
        try:
            with unfinished.open("xb") as file:
                _copy_permissions(inbox, unfinished, mask=0o666)
                file.write(raw.replace(b"\r\n", b"\n"))
                file.flush()
                os.fsync(file.fileno())
            unfinished.rename(folder / "cur" / f"{name}:2,{self._flags}")
        except OSError:
            unfinished.unlink(missing_ok=True)
            raise


def _copy_permissions(inbox: os.stat_result, path: Path, *, mask: int) -> None:
    """Gives `path` the inbox's mode and owner, because the mail server may run as another user and must read it."""
    path.chmod(inbox.st_mode & mask)
    with contextlib.suppress(PermissionError):
        os.chown(path, inbox.st_uid if os.geteuid() == 0 else -1, inbox.st_gid)


class ImapSession(Protocol):
    async def run(self, work: Callable[[IMAPClient], T]) -> T:
        """Runs `work` in a thread, with a client that is logged in. Every fault is raised as a ConnectionError."""


class ImapFolder:
    """A folder on an IMAP server. Without a name, it is the one that the server marks for this use."""

    def __init__(self, session: ImapSession, name: str | None, use: FolderUse) -> None:
        self._session, self._name, self._use = session, name, use
        self._flags = [rb"\Draft", rb"\Seen"] if use == "Drafts" else [rb"\Seen"]

    async def add(self, raw: bytes) -> Result:
        append_has_begun = False

        def add(client: IMAPClient) -> Result:
            nonlocal append_has_begun
            name = self._find_or_create(client)
            append_has_begun = True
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
            return Doubtful(str(error)) if append_has_begun else NotDone(str(error), temporary=True)

    async def holds(self, order: Order) -> bool:
        """Whether the folder has this order's mail. It is False also when the server cannot be asked just now."""

        def holds(client: IMAPClient) -> bool:
            client.select_folder(self._find_or_create(client), readonly=True)
            by_id, by_mark = ["Message-ID", message_id(order)], [EXECUTION_HEADER, order.request_id]
            return bool(client.search(["OR", "HEADER", *by_id, "HEADER", *by_mark]))

        with contextlib.suppress(ConnectionError):
            return await self._session.run(holds)
        return False

    def _find_or_create(self, client: IMAPClient) -> str:
        if not self._name and (found := client.find_special_folder(rf"\{self._use}".encode())):
            return str(found)
        namespaces = client.namespace().personal if client.has_capability("NAMESPACE") else None
        name = self._name or (namespaces[0][0] if namespaces else "") + self._use
        if not client.folder_exists(name):
            client.create_folder(name)
            client.subscribe_folder(name)
        return name


class DraftTarget(Target):
    """Saves an approved mail as a draft, for a person to send."""

    def __init__(self, drafts: MailFolder) -> None:
        self._drafts = drafts

    async def run(self, order: Order) -> Result:
        result = await self._drafts.add(await asyncio.to_thread(compose, order, as_draft=True))
        return Done(result={"draft": "saved"}) if isinstance(result, Done) else result
