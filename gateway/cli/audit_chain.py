"""`signoff audit export` and `audit checkpoint`."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli import common, opening
from gateway.cli.audit import Output, write_document
from gateway.cli.common import ConfigPath
from gateway.evidence import checkpoints
from gateway.store import audit
from gateway.store.audit import BrokenChain

app = typer.Typer()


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
