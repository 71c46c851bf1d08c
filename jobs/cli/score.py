"""`pancasila score`."""

from typing import Annotated

import typer

from pancasila.jobs.cli.options import Dataset, Framework, Population, Published, Report

app = typer.Typer()


@app.command()
def score(
    dataset: Dataset,
    replies: Annotated[
        str,
        typer.Argument(
            metavar="REPLIES",
            help="A table of id, model, prompt and reply; an Inspect log; a sample file of "
            "lm-evaluation-harness; or a batch's output.",
        ),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="The run folder to write.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model, if the file does not name it.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name for the prompt, likewise.")
    ] = None,
    population: Population = None,
    framework: Framework = None,
    report: Report = True,
    published: Published = False,
) -> None:
    """Score replies that were made elsewhere, and build their report."""
    from pancasila.jobs.cli.score_table import print_analysis
    from pancasila.jobs.score import score

    analysis = score(
        dataset,
        replies,
        out,
        model=model,
        prompt=prompt,
        population=population,
        framework=framework,
        report=report,
        published=published,
    )
    print_analysis(analysis)
    raise typer.Exit(0 if analysis.complete else 1)
