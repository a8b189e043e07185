"""`signoff requests`."""

import json
from typing import Annotated

import typer

from gateway.authority import lifecycle
from gateway.authority.resolutions import Resolution
from gateway.cli import common, connecting, opening
from gateway.cli.common import AsJson, ConfigPath
from gateway.intake import browsing, operating
from gateway.store.vocabulary import State

app = common.group("requests", "Look at requests, and deal with those that need a person.")

RequestId = Annotated[str, typer.Argument(metavar="ID")]
Reason = Annotated[str, typer.Option(help="Why, for the audit log.")]
OptionalReason = Annotated[str | None, typer.Option("--reason", help="Why, for the audit log.")]


@app.command("list")
def list_requests(
    state: Annotated[list[State] | None, typer.Option(help="Only these states.")] = None,
    queue: Annotated[bool, typer.Option("--queue", help="The manual queue: manual and unknown.")] = False,
    action: str | None = None,
    tenant: str | None = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """List requests, newest first."""

    states = [*(state or []), *([State.MANUAL, State.UNKNOWN] if queue else [])]
    headings = ("id", "created_at", "tenant", "action", "requester", "state", "version", "detail")
    with opening.open_store(config) as store, store.reading() as tx:
        rows = [
            (r.id, common.when(r.created_at), r.tenant, r.action, r.requester, r.state_at(tx.now), r.version, r.detail)
            for r in browsing.newest(tx, limit, states, action=action, tenant=tenant)
        ]
    if as_json:
        common.print_json({"requests": [dict(zip(headings, row, strict=True)) for row in rows]})
    else:
        common.print_table(headings, rows)


@app.command()
def show(request_id: RequestId, config: ConfigPath = None, as_json: AsJson = False) -> None:
    """Show a request: its payload, who answered, and what happened."""

    with opening.open_store(config) as store, store.reading() as tx:
        found = browsing.dossier(tx, lifecycle.find(tx, request_id))
    if as_json:
        common.print_json(found)
        return
    facts = (
        "tenant",
        "action",
        "requester",
        "state",
        "detail",
        "version",
        "mode",
        "risk",
        "payload_hash",
        "expires_at",
    )
    rows = [(name, found[name]) for name in (*facts, "undoes", "result") if found[name]]
    rows += [("outside the limits", reason["text"]) for reason in found["reasons"]]
    rows += [(f"payload.{name}", value) for name, value in found["payload"].items()]
    common.print_table(("id", found["id"]), rows)
    common.say()
    events = [
        (common.when(e["at"]), e["event"], e["actor"], json.dumps(e["data"], ensure_ascii=False))
        for e in found["events"]
    ]
    common.print_table(("at", "event", "actor", "data"), events)


@app.command()
def cancel(request_id: RequestId, reason: OptionalReason = None, config: ConfigPath = None) -> None:
    """Withdraw a request that has not started."""

    with opening.open_store(config) as store, store.writing() as tx:
        lifecycle.cancel(tx, lifecycle.load(tx, request_id), common.actor(), reason)
    common.say(f"{request_id} is cancelled")


@app.command()
def resolve(request_id: RequestId, resolution: Resolution, reason: Reason, config: ConfigPath = None) -> None:
    """For a manual request: ask or cancel. For an unknown one: succeeded or failed. It cannot approve."""

    request = connecting.with_gateway(
        config, lambda gateway: operating.resolve(gateway, request_id, resolution, common.actor(), reason, None)
    )
    if request.state == State.MANUAL:
        common.fail(f"{request.id} is still in the manual queue: {request.detail}")
    common.say(f"{request.id} is {request.state}")


@app.command()
def flag(request_id: RequestId, reason: Reason, config: ConfigPath = None) -> None:
    """Record that a request should not have run."""

    with opening.open_store(config) as store, store.writing() as tx:
        operating.flag(tx, lifecycle.load(tx, request_id), common.actor(), reason)
    common.say(f"{request_id} is flagged as wrong")


@app.command()
def rollback(
    request_id: RequestId, reason: OptionalReason = None, config: ConfigPath = None, as_json: AsJson = False
) -> None:
    """Propose the action's declared undo, under its own policy."""

    undo = connecting.with_gateway(
        config, lambda gateway: operating.rollback(gateway, request_id, common.actor(), reason, None)
    )
    if as_json:
        common.print_json(undo.model_dump(mode="json"))
    else:
        common.say(f"{undo.id} proposes {undo.action}, and is {undo.state}")
