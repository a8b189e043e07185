"""`signoff audit`, with `export`, `checkpoint` and `key`. `verify` and `receipt` are in receipts.py."""

import asyncio
import json
import os
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli import common, opening
from gateway.cli.common import ConfigPath
from gateway.evidence import checkpoints
from gateway.evidence.signing import Signed, public_keys
from gateway.keyring import Keyring
from gateway.store import audit
from gateway.store.audit import BrokenChain

app = common.group("audit", "Check and export the audit chain, and write receipts.")

Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write; - for standard output.")]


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
    try:
        with opening.open_store(config) as store:
            if force:
                with store.writing() as tx:
                    tx.audit("checkpoint.forced", common.actor())
            checkpoint = asyncio.run(checkpoints.make(store, unsealed_too=force))
    except BrokenChain as broken:
        common.fail(f"the audit chain is broken: {broken}")
    write_document(checkpoint, output or Path("-"))


@app.command("key")
def print_key(config: ConfigPath = None) -> None:
    """Print the public key that signs receipts and checkpoints."""
    common.say(public_keys(Keyring.of(opening.load_config(config).server))[0])


def write_document(document: Signed, output: Path) -> None:
    """Only its owner can read a new file, because a receipt holds a payload and people's mail."""
    text = json.dumps(document, indent=2)
    if str(output) == "-":
        typer.echo(text)
        return
    with open(output, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        print(text, file=file)
    common.say(str(output))
