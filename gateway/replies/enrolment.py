"""The round trip of `signoff enrol`."""

from gateway.core import Gateway
from gateway.store.records import Grant
from inbound.mime.screening import Screened


async def take_reply(gateway: Gateway, grant: Grant, mail: Screened, peer: str | None = None) -> bool:
    return False
