"""A POST signed per Standard Webhooks."""

import asyncio
import base64
import hmac
import json
import time

import httpx

from outbound.targets.interface import Done, Doubtful, NotDone, Order, Result, Target

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_TRY_LATER = (408, 425, 429)
_NOT_ACTED_ON = (301, 307, 308)  # A 302 or 303 may follow an action that was done.


def signed_headers(key: bytes, message_id: str, body: bytes, now: float) -> dict[str, str]:
    timestamp = str(int(now))
    signature = base64.b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")).decode()
    return {"webhook-id": message_id, "webhook-timestamp": timestamp, "webhook-signature": f"v1,{signature}"}


async def post(
    client: httpx.AsyncClient, url: str, key: bytes, message_id: str, body: object, seconds: float
) -> Result:
    """Redirects are not followed, and the answer's body is not read."""
    content = json.dumps(body, separators=(",", ":")).encode()
    headers = {"Content-Type": "application/json", "Idempotency-Key": message_id}
    headers |= signed_headers(key, message_id, content, time.time())
    call = client.stream("POST", url, content=content, headers=headers, timeout=seconds, follow_redirects=False)
    try:
        # httpx's time-outs are for each step; the outer one stops a receiver that trickles.
        async with asyncio.timeout(2 * seconds + 1), call as response:
            return _result(response.status_code, response.headers.get("Retry-After", ""))
    except _NEVER_SENT as error:
        return NotDone(f"the receiver could not be reached: {type(error).__name__}", temporary=True)
    except (httpx.HTTPError, TimeoutError) as error:
        return Doubtful(f"the receiver did not answer: {type(error).__name__}")


def _result(status: int, retry_after: str) -> Result:
    cause = f"the receiver answered {status}"
    if 200 <= status < 300:
        return Done(result={"status": status})
    if status in _TRY_LATER:
        return NotDone(cause, True, int(retry_after[:6]) if retry_after.isascii() and retry_after.isdigit() else None)
    if status in _NOT_ACTED_ON or 400 <= status < 500:
        return NotDone(cause, temporary=False)
    return Doubtful(cause)


class WebhookTarget(Target):
    def __init__(self, client: httpx.AsyncClient, key: bytes, timeout: float, deduplicates_for: float) -> None:
        self._client, self._key, self._timeout = client, key, timeout
        self.deduplicates_for = deduplicates_for

    async def run(self, order: Order) -> Result:
        body = {"id": order.request_id, "action": order.action, "version": order.version, "payload": order.payload}
        return await post(self._client, order.destination, self._key, order.idempotency_key, body, self._timeout)
