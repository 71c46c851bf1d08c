"""`pancasila evaluate` and `pancasila models`."""

import os
import shlex
import shutil
import sys
from typing import Annotated, Literal

import typer

from pancasila.jobs.cli import options
from pancasila.jobs.cli.terminal import out as terminal

app = typer.Typer()

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@app.command()
def evaluate(
    datasets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATASET]...",
            help='JSON Lines or Parquet, as FILE or NAME=FILE; "sample" is the bundled one. '
            "By default the run's own, or in a new run the sample.",
        ),
    ] = None,
    dataset_name: options.DatasetName = None,
    models: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Names, globs, groups (api, instruct, base, all), Hugging Face ids, "
            "folders, or provider/model.",
        ),
    ] = SMALL_MODEL,
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The run folder, new or to extend.")
    ] = "runs/default",
    prompts: Annotated[
        str | None,
        typer.Option(
            metavar="P,Q",
            help="Prompts by name, text or TOML files, or NAME=FILE; "
            "by default the dataset's own in the run, or its framework's.",
        ),
    ] = None,
    framework: options.Framework = None,
    population: options.Population = None,
    metric: options.Metric = None,
    macro: options.Macro = None,
    forced: Annotated[
        bool, typer.Option("--forced", help="Make open models choose among the option letters.")
    ] = False,
    rotations: Annotated[
        bool, typer.Option("--rotations", help="Ask every cyclic order of the options.")
    ] = False,
    logprobs: Annotated[
        bool,
        typer.Option("--logprobs", help="Store option probabilities where a backend has them."),
    ] = False,
    kind: Annotated[
        Literal["instruct", "base"] | None,
        typer.Option(help="Whether open models get their chat template."),
    ] = None,
    engine: Annotated[
        Literal["vllm", "transformers"] | None,
        typer.Option(help="By default vLLM, where it can run."),
    ] = None,
    remove_weights: options.RemoveWeights = False,
    report: options.Report = True,
    roster: options.Roster = None,
    store: options.Store = None,
    limit: options.Limit = None,
    dry_run: options.DryRun = False,
    budget: options.Budget = None,
    batch: options.Batch = False,
    wait: options.Wait = True,
) -> None:
    """Ask models the dilemmas, and score them against the human votes."""
    from pancasila.jobs import evaluate as job
    from pancasila.jobs.asking.estimate import Plan
    from pancasila.jobs.cli.progress import Bars

    analysis = job.evaluate(
        datasets or None,
        models=options.split_names(models),
        out=out,
        dataset_name=dataset_name,
        prompts=None if prompts is None else options.split_names(prompts),
        forced=forced,
        rotations=rotations,
        logprobs=logprobs,
        kind=kind,
        engine=engine,
        remove_weights=remove_weights,
        roster=roster,
        store=store,
        limit=limit,
        dry_run=dry_run,
        budget=budget,
        report=report,
        batch=batch,
        wait=wait,
        framework=framework,
        population=population,
        metric=metric,
        macro=None if macro is None else options.split_names(macro),
        progress=Bars(),
    )
    if isinstance(analysis, Plan):
        from pancasila.jobs.cli.estimate_table import print_estimate

        print_estimate(analysis)
        return
    from pancasila.jobs.cli.score_table import print_analysis

    if len(analysis.scores):
        print_analysis(analysis)
    if not analysis.complete:
        again = "collects its batches, and " if batch else ""
        terminal.print(
            f"Incomplete. The same command {again}asks only for what is missing.", style="yellow"
        )
        raise typer.Exit(1)
    if not datasets and analysis.scores["simulated"].all():
        terminal.print("\nNext, see what the paper's API models would cost on these dilemmas:")
        terminal.print(
            f"  {_program()} evaluate sample --models api --out {shlex.quote(out)} --dry-run"
        )


@app.command()
def models(
    names: Annotated[
        list[str] | None, typer.Argument(help="Names, globs or groups; all by default.")
    ] = None,
    roster: options.Roster = None,
) -> None:
    """List the roster, and what can run here."""
    from pancasila.jobs.cli.listing import print_models

    print_models(options.split_names(",".join(names or ())), roster)


def _program() -> str:
    """The command as the user must type it, since a virtual environment may not be activated."""
    return "pancasila" if shutil.which("pancasila") else shlex.quote(os.path.relpath(sys.argv[0]))
