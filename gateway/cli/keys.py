"""`signoff key`."""

import ipaddress
from typing import Annotated

import typer

from gateway.cli import common
from gateway.cli.common import AsJson, ConfigPath

app = common.group("Create, list and revoke API keys.")


@app.command()
def create(
    holder: Annotated[str, typer.Argument(metavar="AGENT", help="An agent; with --operator, a person.")],
    expires: Annotated[str | None, typer.Option(help='How long it lasts, such as "90d".')] = None,
    network: Annotated[list[str] | None, typer.Option(help="Accept it only from here, such as 10.0.0.0/8.")] = None,
    operator: Annotated[bool, typer.Option("--operator", help="For a person with the operator role.")] = False,
    config: ConfigPath = None,
) -> None:
    """Print a new key, once."""
    from gateway.api import keys
    from gateway.config.values import seconds
    from gateway.refusals import NotFound

    try:
        lasts = seconds(expires) if expires is not None else None
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--expires") from None
    try:
        networks = [str(ipaddress.ip_network(each)) for each in network or []]
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--network") from None
    with common.open_store(config) as store, store.writing() as tx:
        try:
            key_id, key = keys.create(tx, "operator" if operator else "agent", holder, common.actor(), lasts, networks)
        except NotFound as unknown:
            common.fail(unknown.detail, common.WRONG_CALL)
    common.say(key)
    common.say(f"This is key {key_id}. Only its hash is kept, so it cannot be shown again.", err=True)


@app.command("list")
def list_keys(config: ConfigPath = None, as_json: AsJson = False) -> None:
    """List the keys, without their secret part."""
    from gateway.api import keys
    from gateway.store import tables

    headings = ("id", "kind", "holder", "status", "created_at", "expires_at", "networks")
    with common.open_store(config) as store, store.reading() as tx:
        rows = [
            (
                row.id,
                row.kind,
                row.holder,
                keys.status(row, tx.now),
                common.when(row.created_at),
                common.when(row.expires_at),
                row.networks,
            )
            for row in sorted(tx.rows(tables.api_keys), key=lambda row: row.created_at)
        ]
    if as_json:
        common.print_json({"keys": [dict(zip(headings, row, strict=True)) for row in rows]})
    else:
        common.print_table(headings, [(*row[:-1], " ".join(row[-1]) or "any") for row in rows])


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(help="A key's id, or an agent's name for all of its keys.")],
    config: ConfigPath = None,
) -> None:
    """Stop a key from working, at once."""
    from gateway.api import keys

    with common.open_store(config) as store, store.writing() as tx:
        revoked = keys.revoke(tx, key, common.actor())
    common.say(f"revoked {', '.join(revoked)}")
