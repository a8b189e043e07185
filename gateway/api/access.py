"""Who is calling."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from gateway.api import keys
from gateway.core import Gateway
from gateway.policy.case import Requester, requester_of
from gateway.refusals import Denied, Unauthorized


async def _gateway(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


TheGateway = Annotated[Gateway, Depends(_gateway)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def authenticate(gateway: Gateway, key: str, client: str | None) -> str:
    """`agent:NAME` or `operator:NAME`."""
    try:
        return await gateway.store.read(keys.holder_of, key, client)
    except Unauthorized as refusal:
        gateway.refusals.add("call.refused", "anonymous", refusal.rule)
        raise


async def _holder(request: Request, gateway: TheGateway, bearer: _Bearer) -> str:
    return await authenticate(gateway, bearer.credentials if bearer else "", request.client and request.client.host)


def require(gateway: Gateway, holder: str, kind: str) -> None:
    if not holder.startswith(f"{kind}:"):
        gateway.refusals.add("call.refused", holder, f"{kind}-key")
        raise Denied(f"{kind}-key", f"this call needs an {kind}'s key")


KeyHolder = Annotated[str, Depends(_holder)]


async def _agent(gateway: TheGateway, holder: KeyHolder) -> Requester:
    require(gateway, holder, "agent")
    return requester_of(gateway.config, holder)


async def _operator(gateway: TheGateway, holder: KeyHolder) -> str:
    require(gateway, holder, "operator")
    return holder.removeprefix("operator:")


Agent = Annotated[Requester, Depends(_agent)]
Operator = Annotated[str, Depends(_operator)]  # The person's name.
