"""One call to a mail provider's HTTP API, and what its failure says about whether it acted."""

import asyncio
import contextlib
import re
from typing import Any

import httpx

from outbound.targets.interface import Doubtful, NotDone

_LONGEST_CALL_SECONDS = 300
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_TRY_LATER = (401, 403, 408, 425, 429)  # The first two are about the credentials, which an operator can mend.
_MAY_BE_UNDER_WAY = 409


async def call(
    provider: str, client: httpx.AsyncClient, method: str, url: str, **content: Any
) -> httpx.Response | NotDone | Doubtful:
    """The response, if it is a 2xx."""
    try:
        async with asyncio.timeout(_LONGEST_CALL_SECONDS):
            response = await client.request(method, url, **content)
    except _NEVER_SENT as error:
        return NotDone(f"{provider} could not be reached: {str(error) or type(error).__name__}", temporary=True)
    except (httpx.HTTPError, TimeoutError) as error:
        return Doubtful(f"{provider} did not answer: {type(error).__name__}")
    if response.is_success:
        return response
    code = re.search(rb'"code"\s*:\s*"([\w.]{1,80})"', response.content)
    cause = f"{provider} answered {response.status_code} {code[1].decode() if code else ''}".strip()
    if response.status_code in _TRY_LATER:
        return NotDone(cause, temporary=True, retry_after=retry_after(response))
    if response.is_client_error and response.status_code != _MAY_BE_UNDER_WAY:
        return NotDone(cause, temporary=False)
    return Doubtful(cause)


def retry_after(response: httpx.Response) -> float | None:
    """Microsoft Graph gives fractions of a second too."""
    seconds = re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", response.headers.get("Retry-After", ""))
    return float(seconds[0]) if seconds else None


def document(response: httpx.Response) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(found := response.json(), dict):
            return found
    return {}
