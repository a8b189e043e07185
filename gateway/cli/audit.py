"""`signoff audit` and `audit key`, which needs no database. The rest is in audit_chain.py and receipts.py."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli import common
from gateway.cli.common import ConfigPath
from gateway.evidence.signing import Signed, public_keys
from gateway.keyring import Keyring
from gateway.loading.files import load

app = common.group("audit", "Check and export the audit chain, and write receipts.")

Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write; - for standard output.")]


@app.command("key")
def print_key(config: ConfigPath = None) -> None:
    """Print the public key that signs receipts and checkpoints."""
    common.say(public_keys(Keyring.of(load(common.config_path(config)).server))[0])


def write_document(document: Signed, output: Path) -> None:
    """Only its owner can read a new file, because a receipt holds a payload and people's mail."""
    text = json.dumps(document, indent=2)
    if str(output) == "-":
        typer.echo(text)
        return
    with open(output, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        print(text, file=file)
    common.say(str(output))
