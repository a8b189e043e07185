"""`signoff oauth`."""

import typer

app = typer.Typer()
