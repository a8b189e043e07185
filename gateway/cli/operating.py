"""`signoff requests resolve` and `requests rollback`. Each may have to look up the resource's state over HTTP."""

import typer

from gateway.authority.resolutions import Resolution
from gateway.cli import common, connecting
from gateway.cli.common import AsJson, ConfigPath
from gateway.cli.requests import OptionalReason, Reason, RequestId
from gateway.intake import operating
from gateway.store.vocabulary import State

app = typer.Typer()


@app.command()
def resolve(request_id: RequestId, resolution: Resolution, reason: Reason, config: ConfigPath = None) -> None:
    """For a manual request: ask or cancel. For an unknown one: succeeded or failed. It cannot approve."""
    request = connecting.with_gateway(
        config, lambda gateway: operating.resolve(gateway, request_id, resolution, common.actor(), reason, tenant=None)
    )
    if request.state == State.MANUAL:
        common.fail(f"{request.id} is still in the manual queue: {request.detail}")
    common.say(f"{request.id} is {request.state}")


@app.command()
def rollback(
    request_id: RequestId, reason: OptionalReason = None, config: ConfigPath = None, as_json: AsJson = False
) -> None:
    """Propose the action's declared undo, under its own policy."""
    undo = connecting.with_gateway(
        config, lambda gateway: operating.rollback(gateway, request_id, common.actor(), reason, tenant=None)
    )
    if as_json:
        common.print_json(undo.model_dump(mode="json"))
    else:
        common.say(f"{undo.id} proposes {undo.action}, and is {undo.state}")
