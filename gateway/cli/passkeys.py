"""`signoff passkeys`."""

import typer

app = typer.Typer()
