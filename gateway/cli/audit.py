"""`signoff audit`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from gateway.authority import lifecycle
from gateway.cli import common, connecting, opening
from gateway.cli.common import AsJson, ConfigPath
from gateway.config.values import ConfigError
from gateway.core import Gateway
from gateway.evidence import checkpoints, receipts, verifying
from gateway.evidence.signing import Unsound, public_keys
from gateway.keyring import Keyring
from gateway.store import audit
from gateway.store.audit import BrokenChain

app = common.group("audit", "Check and export the audit chain, and write receipts.")

Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write; - for standard output.")]


@app.command()
def verify(
    file: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="A receipt, export or checkpoint.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The chain must pass it.")
    ] = None,
    key: Annotated[str | None, typer.Option(help="The gateway's public key, from `signoff audit key`.")] = None,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Check the audit chain in the database; or a receipt or an export, with no database and no network."""

    trusted = [key.strip().lower()] if key else _own_keys(config)
    try:
        found = verifying.verify(file, checkpoint, trusted, lambda: opening.open_store(config))
    except (BrokenChain, Unsound) as fault:
        cause = f"the audit chain is broken: {fault}" if isinstance(fault, BrokenChain) else str(fault)
        if as_json:
            common.print_json({"valid": False, "cause": cause})
        common.fail(cause)
    if as_json:
        common.print_json({"valid": True, "events": found.events, "shows": found.shows})
    else:
        for sentence in found.shows:
            common.say(common.as_text(sentence))


def _own_keys(config: Path | None) -> list[str] | None:

    try:
        return public_keys(Keyring.of(opening.load_config(config).server))
    except ConfigError:
        return None  # An auditor's machine.


@app.command()
def export(config: ConfigPath = None, as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Write every event to standard output, as JSON Lines."""

    with opening.open_store(config) as store, store.reading() as tx:
        for row in audit.rows(tx.connection):
            print(json.dumps(audit.exported(row)))


@app.command("checkpoint")
def write_checkpoint(
    output: Output = None,
    force: Annotated[bool, typer.Option("--force", help="Vouch for events whose secret is lost. Audited.")] = False,
    config: ConfigPath = None,
) -> None:
    """Sign the chain as it stands, and print that. Kept elsewhere, it shows when the chain is cut off."""

    async def make(gateway: Gateway) -> checkpoints.Checkpoint:
        if force:
            await gateway.store.write(lambda tx: tx.audit("checkpoint.forced", common.actor()))
        return await checkpoints.make(gateway.store, force)

    try:
        _write(connecting.with_gateway(config, make), output or Path("-"))
    except BrokenChain as broken:
        common.fail(f"the audit chain is broken: {broken}")


@app.command()
def receipt(
    request_id: Annotated[str, typer.Argument(metavar="ID")], output: Output = None, config: ConfigPath = None
) -> None:
    """Write one signed file, ID.receipt.json, that shows what was approved, by whom, and what ran."""

    with opening.open_store(config) as store, store.reading() as tx:
        document = receipts.make(tx, lifecycle.find(tx, request_id))
    _write(document, output or Path(f"{request_id}.receipt.json"))


@app.command("key")
def print_key(config: ConfigPath = None) -> None:
    """Print the public key that signs receipts and checkpoints."""

    common.say(public_keys(Keyring.of(opening.load_config(config).server))[0])


def _write(document: object, output: Path) -> None:
    text = json.dumps(document, indent=2)
    if str(output) == "-":
        typer.echo(text)
        return
    with open(output, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        print(text, file=file)
    common.say(str(output))
