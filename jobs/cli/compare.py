"""`pancasila compare`."""

import typer

app = typer.Typer()
