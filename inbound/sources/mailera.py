"""Reads a Mailera mailbox through three tools of its MCP endpoint.

A read key also reaches a tool that gives out one-time codes. It is never called, and no caller can name a tool.
The service has no public specification, so each tool's arguments are taken from its own schema.
"""

import asyncio
import base64
import contextlib
import json
import logging
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from email.header import Header
from email.utils import format_datetime, formataddr, getaddresses
from typing import Any, Literal

from mcp import Client

from inbound.mime.screening import MAX_MESSAGE_BYTES
from inbound.sources.interface import Entry, Folder, MailboxUnavailable, Reader, TooLarge

log = logging.getLogger(__name__)

Tool = Literal["list_mailboxes", "list_messages", "get_message"]

# For each argument that we pass, the names that a tool may have for it, the likeliest first.
_ARGUMENTS = {
    "mailbox": ("mailboxid", "mailbox"),
    "message": ("messageid", "message", "id"),
    "limit": ("limit", "pagesize", "perpage", "maxresults"),
    "cursor": ("cursor", "pagetoken"),
    "offset": ("offset",),
    "page": ("page",),
}
_PAGE_SIZE = 50
_LONGEST_CALL_SECONDS = 120
_ID = re.compile(r"[\w@=+:-][\w@=+:.-]{0,255}", re.ASCII)
_ADDRESS = re.compile(r"[\w.#$&'*+/=?^`{|}~-]{1,64}@[\w.-]{1,190}", re.ASCII)
_MESSAGE_ID = re.compile(r"<?([!-;=?-~]{1,400}@[!-;=?-~]{1,400})>?")


class _NotFound(MailboxUnavailable):
    pass


class MaileraReader(Reader):
    def __init__(self, connect: Callable[[], AbstractAsyncContextManager[Client]], mailbox: str, poll: float) -> None:
        self._connect, self._mailbox, self._poll = connect, mailbox, poll
        self._schemas: dict[str, dict[str, Any]] = {}

    async def has(self, folder: Folder) -> bool:
        return folder == "inbox"

    async def is_listed(self) -> bool:
        """Says whether the key reaches this mailbox."""
        async with self._session() as client:
            listed = _items(await self._call(client, "list_mailboxes"))
        return any(str(mailbox.get("id")) == self._mailbox for mailbox in listed)

    async def newest(self, most: int, folder: Folder = "inbox") -> list[Entry]:
        return (await self._list(folder, lambda entries: len(entries) >= most))[:most]

    async def fetch(self, message_id: str, folder: Folder = "inbox") -> bytes | None:
        mail = await self._message(message_id) if folder == "inbox" else None
        return await asyncio.to_thread(rebuilt, mail) if mail else None

    async def received_at(self, message_id: str) -> float:
        return _received_at(await self._message(message_id) or {})

    async def _message(self, message_id: str) -> dict[str, Any] | None:
        if not _ID.fullmatch(message_id):
            return None
        try:
            async with self._session() as client:
                found = await self._call(client, "get_message", mailbox=self._mailbox, message=message_id)
        except _NotFound:
            return None
        mail = found.get("data", found) if isinstance(found, dict) else None
        if not isinstance(mail, dict) or "mailbox_id" not in mail:
            raise MailboxUnavailable("Mailera's get_message does not say which mailbox the mail is in")
        # One key may reach several mailboxes.
        return mail if (str(mail["mailbox_id"]), str(mail.get("id"))) == (self._mailbox, message_id) else None

    async def changes(self, cursor: str | None, folder: Folder = "inbox") -> tuple[list[Entry], str]:
        prefix = f"mailera {self._mailbox} "
        known = set(json.loads(cursor.removeprefix(prefix))) if cursor and cursor.startswith(prefix) else set()
        listed = await self._list(folder, lambda entries: any(entry.id in known for entry in entries))
        new = [
            Entry(entry.id, entry.received_at, may_be_old=cursor is not None)
            for entry in listed
            if entry.id not in known
        ]
        if known and len(new) == len(listed) > 0:
            log.warning("Mailera lists none of the mail that it listed before; any that it leaves out is not seen")
        return new[::-1], prefix + json.dumps([entry.id for entry in listed])

    async def wait(self, seconds: float, cursor: str | None = None) -> None:
        await asyncio.sleep(min(seconds, self._poll))

    async def _list(self, folder: Folder, enough: Callable[[list[Entry]], bool]) -> list[Entry]:
        """Lists mail, the newest first. It stops at `enough` only if the service is seen to list in that order too."""
        if folder != "inbox":
            raise MailboxUnavailable("Mailera shows only the inbox")
        found: dict[str, Entry] = {}
        paging: dict[str, Any] = {}
        async with self._session() as client:
            while True:
                page = await self._call(client, "list_messages", mailbox=self._mailbox, limit=_PAGE_SIZE, **paging)
                mails, before = _items(page), len(found)
                ours = (mail for mail in mails if str(mail.get("mailbox_id", self._mailbox)) == self._mailbox)
                found |= {str(mail["id"]): Entry(str(mail["id"]), _received_at(mail)) for mail in ours}
                entries = list(found.values())
                if len(found) == before or (entries[0].received_at > entries[-1].received_at and enough(entries)):
                    break
                if not (paging := self._next_page_arguments(page, paging, len(mails))):
                    break
        return sorted(found.values(), key=lambda entry: -entry.received_at)

    def _next_page_arguments(self, page: Any, paging: dict[str, Any], count: int) -> dict[str, Any]:
        takes = _argument_names(self._schemas["list_messages"])
        if "cursor" in takes:
            tables = [page, *page.values()] if isinstance(page, dict) else []
            named = (each.get("next_cursor") or each.get("nextCursor") for each in tables if isinstance(each, dict))
            return {"cursor": cursor} if (cursor := next(filter(None, named), None)) else {}
        if "offset" in takes:
            return {"offset": paging.get("offset", 0) + count}
        return {"page": paging.get("page", 1) + 1} if "page" in takes else {}

    @contextlib.asynccontextmanager
    async def _session(self) -> AsyncIterator[Client]:
        try:
            async with asyncio.timeout(_LONGEST_CALL_SECONDS), self._connect() as client:
                if not self._schemas:
                    self._schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
                yield client
        except Exception as error:
            fault: BaseException = error
            while isinstance(fault, BaseExceptionGroup):  # The SDK's task groups wrap whatever passes through.
                fault = fault.exceptions[0]
            if not isinstance(fault, _NotFound):
                self._schemas = {}
            if isinstance(fault, MailboxUnavailable):
                raise fault from None
            raise MailboxUnavailable(f"Mailera cannot be read: {str(fault)[:200] or type(fault).__name__}") from None

    async def _call(self, client: Client, tool: Tool, **values: Any) -> Any:
        if tool not in self._schemas:
            raise MailboxUnavailable(f"Mailera offers no tool {tool}")
        result = await client.call_tool(tool, _arguments(tool, self._schemas[tool], values))
        text = "".join(block.text for block in result.content if block.type == "text")
        if result.is_error:
            is_absent = re.search(r"not.?found|no such|\b404\b", text, re.IGNORECASE)
            raise (
                _NotFound(f"Mailera's {tool} found nothing")
                if is_absent
                else MailboxUnavailable(f"Mailera refused {tool}")
            )
        return result.structured_content or json.loads(text)


def _argument_names(schema: dict[str, Any]) -> dict[str, str]:
    """Returns the tool's own name for each argument that we know."""
    offered = {re.sub("[_-]", "", name).lower(): name for name in schema.get("properties", {})}
    return {ours: offered[word] for ours, words in _ARGUMENTS.items() for word in words[::-1] if word in offered}


def _arguments(tool: Tool, schema: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for ours, theirs in _argument_names(schema).items():
        if ours in values:
            spec, value = schema["properties"][theirs], values[ours]
            if ours == "limit":
                value = min(value, spec.get("maximum", value))
            arguments[theirs] = int(value) if spec.get("type") == "integer" and str(value).isdigit() else value
    if lacking := sorted(set(schema.get("required", [])) - arguments.keys()):
        raise MailboxUnavailable(f"Mailera's {tool} needs the argument {lacking[0]}, which Signoff does not know")
    if tool == "list_messages" and "mailbox" not in _argument_names(schema):
        raise MailboxUnavailable("Mailera's list_messages cannot be limited to one mailbox")
    return arguments


def _items(document: Any) -> list[dict[str, Any]]:
    while isinstance(document, dict):
        keys = (key for key in ("data", "messages", "mailboxes", "items", "result") if key in document)
        document = document.get(next(keys, None))
    if not isinstance(document, list):
        raise MailboxUnavailable("Mailera's answer holds no list")
    return [item for item in document if isinstance(item, dict) and "id" in item]


def _received_at(mail: dict[str, Any]) -> float:
    for name in ("received_at", "created_at"):  # Not `date`, which the sender sets.
        with contextlib.suppress(KeyError, ValueError, TypeError):
            at = datetime.fromisoformat(mail[name])
            return at.replace(tzinfo=at.tzinfo or UTC).timestamp()
    return 0


def rebuilt(mail: dict[str, Any]) -> bytes:
    """Rebuilds a raw mail from Mailera's JSON. It has no signature, so its sender is never verified."""
    body = mail["body"] if isinstance(mail.get("body"), dict) else {}
    kind = "html" if body.get("html") and not body.get("text") else "plain"
    content = _utf8(body.get("html" if kind == "html" else "text"))
    if len(content) > MAX_MESSAGE_BYTES * 0.7:  # Base 64 adds the rest.
        raise TooLarge(MAX_MESSAGE_BYTES)
    message_id = _MESSAGE_ID.fullmatch(str(mail.get("message_id")))
    fields = {name.title(): ",\n ".join(_addresses(mail.get(name))) for name in ("from", "to", "cc")} | {
        "Subject": Header(_line(mail.get("subject")), "utf-8").encode(),
        "Date": format_datetime(datetime.fromtimestamp(_received_at(mail), UTC)),
        "Message-ID": f"<{message_id[1]}>" if message_id else "",
        "MIME-Version": "1.0",
        "Content-Type": f"text/{kind}; charset=utf-8",
        "Content-Transfer-Encoding": "base64",
    }
    header = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    return (header.encode() + b"\n" + base64.encodebytes(content)).replace(b"\n", b"\r\n")


def _utf8(value: object) -> bytes:
    return str(value or "").encode(errors="replace")


def _line(value: object) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", _utf8(value)[:4000].decode(errors="ignore")).split())


def _addresses(value: object) -> list[str]:
    pairs: list[tuple[str, str]] = []
    for each in value[:200] if isinstance(value, list) else [value]:
        if isinstance(each, dict):
            pairs.append((_line(each.get("name")), _line(each.get("address") or each.get("email"))))
        else:
            pairs += getaddresses([_line(each)])
    return [formataddr((name[:100], address)) for name, address in pairs if _ADDRESS.fullmatch(address)]
