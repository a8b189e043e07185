"""The /mcp route. It checks the agent's key on every call, and then hands the call to the MCP server."""

import asyncio
import importlib
from types import ModuleType

from fastapi.security.utils import get_authorization_scheme_param
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from gateway.core import Gateway
from gateway.http.access import authenticate, require
from gateway.http.keys import KeyKind
from gateway.policy.case import requester_of


class McpEndpoint:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._server: ModuleType | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        gateway, request = self._gateway, Request(scope)
        scheme, key = get_authorization_scheme_param(request.headers.get("authorization"))
        holder = await authenticate(
            gateway, key if scheme.lower() == "bearer" else "", request.client and request.client.host
        )
        require(gateway, holder, KeyKind.AGENT)
        if self._server is None:
            # The SDK is large and slow to import, so it is loaded in a thread when the first agent calls.
            self._server = await asyncio.to_thread(importlib.import_module, "gateway.http.mcp.server")
        await self._server.answer(gateway, requester_of(gateway.config, holder), scope, receive, send)
