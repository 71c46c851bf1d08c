"""A night from start to finish."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import date
from itertools import islice
from pathlib import Path

from pancasila.analysis import leaderboard
from pancasila.analysis.votes import Votes
from pancasila.analysis.yardsticks import yardsticks
from pancasila.jobs.analyze import analyze
from pancasila.jobs.askers import open_asker
from pancasila.jobs.asking.models import choose_models, resolve
from pancasila.jobs.cli.estimate_table import print_estimate
from pancasila.jobs.cli.terminal import out as terminal
from pancasila.jobs.evaluate import start_run
from pancasila.jobs.nightly import drift, trial
from pancasila.jobs.nightly.discovery import discover, is_watched
from pancasila.jobs.nightly.lock import only_night
from pancasila.jobs.nightly.tonight import Tonight
from pancasila.jobs.nightly.webhook import notify, notifying_of_errors
from pancasila.model import Model
from pancasila.nights import Followed, Night, Nights
from pancasila.prompts import BUILT_IN
from pancasila.questions import Questions, load_prompts
from pancasila.roster import Roster, is_retired, load_roster
from pancasila.run import Run


def nightly(
    dataset: str | Path,
    *,
    out: str | Path,
    models: Sequence[str] = (),
    prompts: Sequence[str] = BUILT_IN,
    max_new: int = 3,
    drift_days: int = 7,
    retry: bool = False,
    webhook: str | None = None,
    remove_weights: bool = False,
    roster: str | Path | None = None,
    store: str | Path | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    budget: float | None = None,
    report: bool = True,
    today: date | None = None,
) -> Night:
    """Run one night in `out`, and return what happened."""
    night = Night(day=today or date.today())
    with notifying_of_errors(webhook):
        run = start_run(dataset, out, store, limit)
        questions = Questions(run.dilemmas, load_prompts(prompts, run.dilemmas))
        known = load_roster(roster)
        named = choose_models(models, roster, pinned=run.pinned_models()) if models else []
        with nullcontext() if dry_run else only_night(run.folder):
            nights = Nights.load(run.folder)
            nights.history.append(night)
            discover(known, nights, night)
            for followed in nights.models.values():
                followed.retry_on = None if retry else followed.retry_on
            with open_asker(
                run.store, budget, keep_loaded=True, remove_weights=remove_weights
            ) as asker:
                tonight = Tonight(run, questions, asker, nights, night)
                regulars, untried = _regulars(tonight, known, named), _untried(tonight, known)
                if dry_run:
                    _print_plan(tonight, regulars, list(islice(untried, max_new)), drift_days)
                    return night
                drift.check_drift(tonight, tonight.evaluate(regulars), drift_days)
                _admit(tonight, untried, max_new)
                tonight.save()
            summary = _publish(run, nights, report)
    terminal.print(f"\n{summary}Leaderboard: {run.folder}/leaderboard/index.html")
    if night.failures:
        notify(webhook, summary)
    return night


def _regulars(tonight: Tonight, roster: Roster, named: list[Model]) -> list[Model]:
    """The named models, and the found ones that have passed their trial, if they are due."""
    followed, day = tonight.nights.models, tonight.night.day
    models = {model.name: model for model in named}
    for name in models:
        followed.setdefault(name, Followed())
    for name, each in followed.items():
        passed = name not in models and each.settings is not None and is_watched(each, roster)
        if passed and not is_retired(model := _found_model(tonight, roster, name), day):
            models[name] = model
    return [model for name, model in models.items() if followed[name].is_due(day)]


def _untried(tonight: Tonight, roster: Roster) -> Iterator[Model]:
    """Those that never failed come first."""
    for name, each in sorted(tonight.nights.models.items(), key=lambda entry: entry[1].failures):
        waiting = each.settings is None and name not in tonight.run.manifest.models
        if waiting and is_watched(each, roster) and each.is_due(tonight.night.day):
            yield _found_model(tonight, roster, name)


def _found_model(tonight: Tonight, roster: Roster, name: str) -> Model:
    followed = tonight.nights.models[name]
    model = roster.select([followed.selector])[0].but(name=name, **followed.settings or {})
    return resolve(model, tonight.run.pinned_models().get(name))


def _admit(tonight: Tonight, untried: Iterator[Model], places: int) -> None:
    """One at a time, so that a budget buys whole rows. An alias takes no place."""
    while places and not tonight.night.left_over and (model := next(untried, None)):
        trial.admit(tonight, model)
        places -= tonight.nights.models[model.name].status != "alias"


def _print_plan(
    tonight: Tonight, regulars: list[Model], untried: list[Model], drift_days: int
) -> None:
    for line in (*tonight.night.failures, *tonight.night.changes):
        terminal.print(line)
    requests = [r for model in regulars + untried for r in tonight.questions.requests(model)]
    requests += [r for model in regulars for r in drift.drift_requests(tonight, model, drift_days)]
    print_estimate(requests, tonight.run.store)


def _publish(run: Run, nights: Nights, report: bool) -> str:
    scores = analyze(run.folder.location, report=report).scores if run.asks().num_rows else None
    if scores is not None:
        before = next(
            (night.standings for night in reversed(nights.history) if night.standings), []
        )
        if (now := leaderboard.standings(scores)) != before:
            nights.history[-1].standings = now
    nights.save(run.folder)
    marks = {} if scores is None else yardsticks(Votes.of(run.dilemmas))
    page = leaderboard.page(nights, scores, run.manifest.dataset, marks)
    summary = leaderboard.summary(nights)
    (run.folder / "leaderboard").write("index.html", page.encode())
    (run.folder / "leaderboard").write("summary.txt", summary.encode())
    return summary
