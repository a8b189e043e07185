"""`signoff recovery`."""

import typer

app = typer.Typer()
