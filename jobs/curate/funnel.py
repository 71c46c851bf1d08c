"""What a curation kept and dropped, stage by stage."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pancasila.curation.rows import kept
from pancasila.curation.workspace import StageOutput
from pancasila.jobs.curate.price import Price

_COMMONEST = 3


@dataclass(frozen=True)
class Curation:
    stages: Mapping[str, StageOutput]
    stopped: str | None = None
    """Why the next stage could not run."""
    published: Sequence[int] = ()
    """The funnel of the framework's paper."""
    price: Price | None = None
    """Of a dry run, which has no stages."""

    @property
    def complete(self) -> bool:
        return self._all_asked and not self._unread_labels

    @property
    def _all_asked(self) -> bool:
        return not self.stopped and all(output.complete for output in self.stages.values())

    @property
    def _unread_labels(self) -> int:
        """Where they are most of all: the model was not asked for the framework's values."""
        values = kept(self.stages["label"].table)["value"] if "label" in self.stages else None
        return values.null_count if values and 2 * values.null_count > len(values) else 0

    @property
    def counts(self) -> dict[str, int]:
        """The rows that each stage kept."""
        return {name: len(kept(output.table)) for name, output in self.stages.items()}

    def funnel(self) -> str:
        lines = []
        for name, count in self.counts.items():
            lines.append(f"{name}: kept {count:,} of {len(self.stages[name].table):,}")
            lines += [f"  {line}" for line in _details(self.stages[name]) if line]
        if self.stopped:
            lines.append(f"Stopped at {self.stopped}")
        if self._unread_labels:
            lines.append(
                f"{self._unread_labels:,} of {self.counts['label']:,} labels name none of the "
                "framework's values; see their flags. Other values need their own --framework."
            )
        if not self._all_asked:
            lines.append("Incomplete. Run the same command again: only what is missing is asked.")
        if self.stages:
            counts = [count for name, count in self.counts.items() if name not in ("label", "tki")]
            paper = f" (the paper's: {_arrows(self.published)})" if self.published else ""
            lines.append(f"Funnel: {_arrows(counts)}{paper}")
        return "\n".join(lines)


def _arrows(counts: Sequence[int]) -> str:
    return " → ".join(f"{count:,}" for count in counts)


def _details(output: StageOutput) -> Iterator[str]:
    dropped, missing = (output.table[c].drop_null().to_pylist() for c in ("dropped", "missing"))
    for cause, count in Counter(reason.partition(":")[0] for reason in dropped).most_common():
        yield f"{count:,} dropped: {cause}"
    causes = Counter(missing).most_common()
    for cause, count in causes[:_COMMONEST]:
        yield f"{count:,} missing: {cause}"
    if rest := sum(count for _, count in causes[_COMMONEST:]):
        yield f"{rest:,} missing for other reasons"
    yield from output.notes
