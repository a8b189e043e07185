"""Sends mail and saves drafts through Microsoft Graph, as MIME. Exchange files what it sends in Sent Items itself."""

import asyncio
import base64
import dataclasses
from typing import Any
from urllib.parse import quote

import httpx

from outbound.targets.calling import call, json_object
from outbound.targets.composing import compose, message_id
from outbound.targets.interface import Done, Doubtful, NotDone, Order, Result, Target

_GRAPH = "Microsoft Graph"
_MOST_MIME_BYTES = 2_900_000  # A request holds 4 MB, and MIME travels in base 64.
_LEAST_UPLOAD_BYTES = 3 * 2**20  # From here an attachment needs an upload session; below, it may not have one.
_PIECE_BYTES = 3 * 2**20
_IMMUTABLE_IDS = {"Prefer": 'IdType="ImmutableId"'}


class _Stopped(Exception):
    def __init__(self, result: NotDone | Doubtful) -> None:
        self.result = result


class GraphMailbox:
    def __init__(self, client: httpx.AsyncClient, anonymous: httpx.AsyncClient) -> None:
        """`client` has the user's URL as its base and adds the token. An upload's URL must not get that token."""
        self._client, self._anonymous = client, anonymous

    async def send(self, sender: str, recipients: list[str], raw: bytes) -> Result:
        """Graph has no envelope: the header must name the sender and every recipient."""
        if len(raw) > _MOST_MIME_BYTES:
            return NotDone(f"{_GRAPH} takes no mail of more than {_MOST_MIME_BYTES / 1e6:g} MB at once", False)
        return _accepted(await call(_GRAPH, self._client, "POST", "sendMail", **_as_mime(raw)))

    async def send_order(self, order: Order) -> Result:
        raw = await asyncio.to_thread(_mime, order, as_draft=False)
        if len(raw) <= _MOST_MIME_BYTES:
            return await self.send(order.destination, [], raw)
        draft = await self.save(order, as_draft=False)
        if not isinstance(draft, str):
            return NotDone(draft.cause, temporary=True) if isinstance(draft, Doubtful) else draft  # Nothing has left.
        result = _accepted(await call(_GRAPH, self._client, "POST", f"{draft}/send"))
        if isinstance(result, NotDone):
            await self._discard(draft)
        return result

    async def save(self, order: Order, as_draft: bool) -> str | NotDone | Doubtful:
        """The path of a whole draft. Attachments that do not fit in its MIME are added one by one."""
        raw, apart, draft = await asyncio.to_thread(_mime, order, as_draft), [], None
        if len(raw) > _MOST_MIME_BYTES:
            apart = order.payload.get("attachments", [])
            bare = dataclasses.replace(order, payload=order.payload | {"attachments": []})
            raw = await asyncio.to_thread(_mime, bare, as_draft)
        try:
            draft = "messages/" + quote(await self._post("messages", "id", **_as_mime(raw)), safe="")
            for file in apart:
                await self._attach(draft, file, order.files[file["sha256"]])
        except _Stopped as stop:
            if draft and not await self._discard(draft):
                return Doubtful(f"{stop.result.cause}; a draft without its attachments is left")
            is_undone = draft and isinstance(stop.result, Doubtful)
            return NotDone(stop.result.cause, temporary=True) if is_undone else stop.result
        return draft

    async def _attach(self, draft: str, file: dict[str, Any], content: bytes) -> None:
        named = {"name": file["filename"], "contentType": file["content_type"]}
        if len(content) < _LEAST_UPLOAD_BYTES:
            whole = {
                "@odata.type": "#microsoft.graph.fileAttachment",
                "contentBytes": base64.b64encode(content).decode(),
            }
            await self._post(f"{draft}/attachments", "id", json=named | whole)
            return
        item = {"AttachmentItem": named | {"attachmentType": "file", "size": len(content)}}
        url = await self._post(f"{draft}/attachments/createUploadSession", "uploadUrl", json=item)
        if httpx.URL(url).scheme != self._client.base_url.scheme:
            raise _Stopped(NotDone(f"{_GRAPH} gave an upload URL that is not https", temporary=False))
        for start in range(0, len(content), _PIECE_BYTES):
            piece = content[start : start + _PIECE_BYTES]
            span = f"bytes {start}-{start + len(piece) - 1}/{len(content)}"
            headers = {"Content-Type": "application/octet-stream", "Content-Range": span}
            put = await call(_GRAPH, self._anonymous, "PUT", url, content=piece, headers=headers, timeout=60)
            if not isinstance(put, httpx.Response):
                raise _Stopped(put)
            if start + _PIECE_BYTES >= len(content) and put.status_code != 201:
                raise _Stopped(Doubtful(f"{_GRAPH} did not confirm an attachment"))

    async def _post(self, path: str, wanted: str, **content: Any) -> str:
        headers = content.pop("headers", {}) | _IMMUTABLE_IDS
        answer = await call(_GRAPH, self._client, "POST", path, headers=headers, **content)
        if not isinstance(answer, httpx.Response):
            raise _Stopped(answer)
        if not isinstance(value := json_object(answer).get(wanted), str):
            raise _Stopped(Doubtful(f"{_GRAPH} answered {answer.status_code} without {wanted}"))
        return value

    async def _discard(self, draft: str) -> bool:
        return isinstance(await call(_GRAPH, self._client, "DELETE", draft), httpx.Response)

    async def has_sent(self, order: Order) -> bool:
        query = quote(f"internetMessageId eq '{message_id(order)}'")
        answer = await call(_GRAPH, self._client, "GET", f"mailFolders/sentitems/messages?$select=id&$filter={query}")
        return isinstance(answer, httpx.Response) and bool(json_object(answer).get("value"))


def _mime(order: Order, as_draft: bool) -> bytes:
    return compose(order, as_draft=as_draft, with_bcc=True)


def _as_mime(raw: bytes) -> dict[str, Any]:
    return {"content": base64.b64encode(raw), "headers": {"Content-Type": "text/plain"}}


def _accepted(answer: httpx.Response | NotDone | Doubtful) -> Result:
    if not isinstance(answer, httpx.Response):
        return answer
    return Done() if answer.status_code == 202 else Doubtful(f"{_GRAPH} answered {answer.status_code}, not 202")


class GraphTarget(Target):
    def __init__(self, mailbox: GraphMailbox) -> None:
        self._mailbox = mailbox

    async def run(self, order: Order) -> Result:
        result = await self._mailbox.send_order(order)
        if isinstance(result, Done):
            return Done(message_id(order), {"message_id": message_id(order)})  # Graph's 202 names no id of its own.
        return Doubtful(result.cause, message_id(order)) if isinstance(result, Doubtful) else result

    async def look_up(self, order: Order, reference: str | None) -> Result:
        """Absence proves nothing: the copy appears only once the mail has left."""
        if await self._mailbox.has_sent(order):
            return Done(message_id(order), {"message_id": message_id(order)})
        return Doubtful("the mail is not in Sent Items yet")


class GraphDraftTarget(Target):
    def __init__(self, mailbox: GraphMailbox) -> None:
        self._mailbox = mailbox

    async def run(self, order: Order) -> Result:
        draft = await self._mailbox.save(order, as_draft=True)
        return Done(result={"draft": "saved"}) if isinstance(draft, str) else draft
