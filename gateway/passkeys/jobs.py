"""Background work for passkeys."""

from gateway.core import Gateway
from gateway.jobs import Job
from gateway.passkeys import credentials


async def _follow_rotation(gateway: Gateway) -> None:
    await gateway.store.write(credentials.sign_afresh)


JOBS = [Job("passkey-signatures", "web", 600, _follow_rotation)]
