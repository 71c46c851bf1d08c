"""Score against step, for the checkpoints of one training run."""

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import tally
from pancasila.analysis.sections.comparisons import compare, doubt
from pancasila.analysis.sections.size import curves
from pancasila.analysis.stats.verdicts import tested

TITLE = "Checkpoints"


def section(results: Results) -> Section:
    models, charts, gains = results.run.manifest.models, [], []
    for name, board in results.boards():
        points: dict[int, tuple[str, str, float]] = {
            row: (model.series, model.name, model.step)
            for row, model in board.loc[board["n"] > 0, "model"].map(models).items()
            if model.series and model.step is not None
        }
        frame = curves(results, points, "series", "step")
        title, across = f"{results.metric.label} by step, {name}", {"step": "Training step"}
        charts.append(Table(f"checkpoints-{name}", title, frame, view="curve", headers=across))
        for _, own in frame.groupby("series"):
            gains += [compare(results, row, own.index[0], "model") for row in own.index[1:]]
    if not gains:
        return Section(TITLE, note="The run has no two checkpoints of one training run.")
    frame = tested(gains)
    moved = tally(frame, "later score", "are higher", "are lower")
    return Section(
        TITLE,
        [f"Against the first checkpoint of each training run, {moved}.{doubt(frame)}"],
        [*charts, Table("checkpoint-gains", "Each checkpoint against the first", frame)],
        note="Differences are paired. The best of many checkpoints scores too high on the items "
        "that chose it: confirm it on others.",
    )
