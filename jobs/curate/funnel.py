"""What a curation kept and dropped, stage by stage."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pancasila.curation.rows import kept
from pancasila.curation.workspace import StageOutput

_COMMONEST = 3


@dataclass(frozen=True)
class Curation:
    stages: Mapping[str, StageOutput]
    stopped: str | None = None
    """Why the next stage could not run."""

    @property
    def complete(self) -> bool:
        return not self.stopped and all(output.complete for output in self.stages.values())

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
        if not self.complete:
            lines.append("Incomplete. Run the same command again: only what is missing is asked.")
        if self.stages:
            counts = [count for name, count in self.counts.items() if name not in ("label", "tki")]
            steps = " → ".join(f"{count:,}" for count in counts)
            lines.append(f"Funnel: {steps} (the paper's: 279,362 → 9,155 → 2,075)")
        return "\n".join(lines)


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
