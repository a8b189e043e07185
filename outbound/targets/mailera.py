"""Sends through Mailera's REST API. It takes fields, not a whole mail, and the config gives their names."""

from collections.abc import Mapping
from urllib.parse import quote

import httpx

from outbound.targets.calling import call, json_object
from outbound.targets.interface import Done, Doubtful, NotDone, Order, Result, Target

_TAKEN = ("accepted", "queued", "sent", "delivered", "succeeded")  # As much as an SMTP server's 250 says.
_REFUSED = ("failed", "rejected")


class MaileraTarget(Target):
    deduplicates_for = 24 * 3600

    def __init__(self, client: httpx.AsyncClient, mailbox: str, names: Mapping[str, str]) -> None:
        self._client, self._mailbox, self._names = client, mailbox, names

    async def run(self, order: Order) -> Result:
        parts = {part: value for part, value in order.payload.items() if part != "mailbox"}
        if lacking := sorted(parts.keys() - self._names.keys()):
            return NotDone(f"this Mailera mailbox cannot send {' or '.join(lacking)}", temporary=False)
        if order.in_reply_to and "in_reply_to" in self._names:
            parts["in_reply_to"] = order.in_reply_to
        body = {self._names[part]: value for part, value in parts.items()}
        path, key = f"mailboxes/{quote(self._mailbox, safe='')}/send", {"Idempotency-Key": order.idempotency_key}
        answer = await call("Mailera", self._client, "POST", path, json=body, headers=key)
        return _result(json_object(answer), None, "accepted") if isinstance(answer, httpx.Response) else answer

    async def look_up(self, order: Order, reference: str | None) -> Result | None:
        if reference is None:
            return None  # Repeating the send with its key gives the first answer again.
        answer = await call("Mailera", self._client, "GET", f"sends/{quote(reference, safe='')}")
        if not isinstance(answer, httpx.Response):
            return Doubtful(answer.cause, reference)
        return _result(json_object(answer), reference, "unknown")


def _result(answer: dict[str, object], reference: str | None, unless_stated: str) -> Result:
    send = data if isinstance(data := answer.get("data"), dict) else answer
    if not send:
        return Doubtful("Mailera's answer is not a JSON object", reference)
    if (named := send.get("id") or send.get("send_id")) and str(named).isprintable():
        reference = str(named)[:200]
    state = str(send.get("state") or send.get("status") or unless_stated).lower()[:40]
    if state in _TAKEN:
        return Done(reference, {"send_id": reference})
    cause = f"Mailera calls the send {state!r}"
    return NotDone(cause, temporary=False) if state in _REFUSED else Doubtful(cause, reference)
