"""`signoff enrol`."""

import typer

app = typer.Typer()
