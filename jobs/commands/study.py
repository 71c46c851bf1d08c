"""The two commands that put dilemmas to people."""

import typer

from pancasila.jobs.commands import review, survey

app = typer.Typer()
app.add_typer(review.app, name="review")
app.add_typer(survey.app, name="survey")
