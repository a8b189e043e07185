"""`signoff console`."""

import typer

app = typer.Typer()
