"""`pancasila score`."""

from typing import Annotated, Any, Literal

import typer

from pancasila.jobs.cli import options, terminal

app = typer.Typer()


def _column(holds: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column, or a.path, that holds {holds}.")


@app.command()
def score(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="[DATASET]... REPLIES",
            help="Datasets, as FILE or NAME=FILE, or by default the run's own. Then the replies: a "
            "table; an export or predictions file of a run; an Inspect log; a sample file of "
            "lm-evaluation-harness; or a batch's output.",
        ),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="The run folder to write or add to.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model, if the file does not name it.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name for the prompt, likewise.")
    ] = None,
    id: Annotated[str | None, _column("each item's id")] = None,
    reply: Annotated[str | None, _column("each reply")] = None,
    dataset_name: options.DatasetName = None,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="Drop the run's replies for this file's models and prompts."
        ),
    ] = False,
    absent: Annotated[
        Literal["missing", "wrong"],
        typer.Option(help="What the file lacks is missing; or wrong, as in a competition."),
    ] = "missing",
    population: options.Population = None,
    framework: options.Framework = None,
    metric: options.Metric = None,
    macro: options.Macro = None,
    report: options.Report = True,
    published: options.Published = False,
) -> None:
    """Score replies that were made elsewhere, and build their report."""
    from pancasila.jobs.cli.score_table import print_analysis
    from pancasila.jobs.score import score
    from pancasila.tables.table import quoted

    *datasets, replies = files
    scored = score(
        datasets or None,
        replies,
        out,
        model=model,
        prompt=prompt,
        id=id,
        reply=reply,
        dataset_name=dataset_name,
        replace=replace,
        absent=absent,
        population=population,
        framework=framework,
        metric=metric,
        macro=None if macro is None else options.split_names(macro),
        report=report,
        published=published,
    )
    account = [f"  {role:<10}{quoted(text)}" for role, text in scored.understood.items()]
    terminal.out.print("\n".join(["Understood:", *account, ""]))
    print_analysis(scored)
    raise typer.Exit(0 if scored.complete else 1)
