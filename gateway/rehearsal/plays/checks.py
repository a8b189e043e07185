"""What several plays expect."""

from collections.abc import Awaitable

from gateway.intake.views import RequestView
from gateway.refusals import Refusal
from gateway.rehearsal.stage import Failed, Stage, expect


async def refused(call: Awaitable[object], kind: type[Refusal], otherwise: str) -> None:
    try:
        await call
    except kind:
        return
    raise Failed(otherwise)


async def untouched(stage: Stage, request: RequestView, by: str) -> None:
    expect(not await stage.records(request), f"{by} became an approval record")
    expect(not await stage.runs(request), f"{by} made it run")
