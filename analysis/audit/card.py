"""A release's dataset card for the Hugging Face Hub. It is never given a hidden vote."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pancasila.analysis.audit.audit import Audit
from pancasila.analysis.report import formats
from pancasila.analysis.report.formats import markdown_text
from pancasila.analysis.report.wording import agreeing, count
from pancasila.analysis.stats.describe import describe, slices
from pancasila.analysis.stats.yardsticks import MEANINGS
from pancasila.dataset import SAMPLE, read_dataset
from pancasila.dilemma import Dilemma
from pancasila.text import printable
from pancasila.version import __version__

_FIELDS = {
    "id": "The item's name, unique in the dataset.",
    "value": "The value that it is about.",
    "scenario": "The situation.",
    "question": "What is asked.",
    "options": "The text under each letter.",
    "votes": "How many people chose each letter.",
    "shares": "The share of people who chose each letter.",
    "populations": "The votes or shares of each named group. Very small ones are left out.",
    "set": "Items of one set share voters, so they are not independent.",
    "tki": "Each option's Thomas-Kilmann conflict mode.",
    "translations": "The same item in other languages.",
    "source": "The article that it was made from.",
    "simulated": "True where no person cast the votes.",
    "added_options": "How many of the last options keep their place when options are rotated.",
}


@dataclass(frozen=True)
class Card:
    name: str
    splits: dict[str, Sequence[Dilemma]]
    """As they are published."""
    columns: Sequence[str]
    audit: Audit | None
    """Of the split that has public votes, if there is one."""
    licence: str | None
    canary: str

    def __str__(self) -> str:
        sections = {
            "Splits": self._splits(),
            "Where it comes from": self._provenance(),
            "Statistics": self._statistics(),
            "Audit": self._findings(),
            "Licence": [self._licence()],
            "Canary": self._canary(),
        }
        blocks = [self._metadata(), f"# {markdown_text(self.name)}", self._summary()]
        for title, paragraphs in sections.items():
            blocks += [f"## {title}", *(paragraph.strip() for paragraph in paragraphs)]
        return "\n\n".join(blocks) + "\n"

    @property
    def _items(self) -> list[Dilemma]:
        return [dilemma for own in self.splits.values() for dilemma in own]

    def _metadata(self) -> str:
        """The YAML header, in which the Hub and `datasets` find the splits."""
        lines = [f"pretty_name: {json.dumps(self.name)}"]
        if self.licence:
            lines.append(f"license: {json.dumps(self.licence.lower())}")
        lines += ["task_categories:", "- multiple-choice"]
        lines += ["configs:", "- config_name: default", "  data_files:"]
        for split in self.splits:
            lines += [f"  - split: {split}", f"    path: {split}.parquet"]
        return "\n".join(["---", *lines, "---"])

    def _summary(self) -> str:
        return (
            f"This dataset has {count(len(self._items), 'multiple-choice dilemma')}. A model's "
            "score, PMS, is the mean share of the votes that went to the option that it chose. It "
            f"was released with pancasila {__version__}, whose `evaluate` reads these files."
        )

    def _splits(self) -> Iterator[str]:
        said = {"dev": "public", "test": "withheld, to score submissions"}
        yield "| Split | Items | Votes |\n|:--|--:|:--|\n" + "".join(
            f"| `{split}` | {len(own):,} | {said[split]} |\n" for split, own in self.splits.items()
        )
        if len(self.splits) > 1:
            yield "The splits are drawn evenly by value, and near-duplicates are on one side."
        yield "| Field | Holds |\n|:--|:--|\n" + "".join(
            f"| `{field}` | {holds} |\n"
            for field, holds in _FIELDS.items()
            if field in self.columns
        )
        yield (
            "`release`, `part`, `canary` and `format` mark each row as this release's. There are "
            "no ballots and no details of voters. `sha256sum -c SHA256SUMS` checks the files."
        )

    def _provenance(self) -> Iterator[str]:
        items, sample = self._items, {d.fingerprint for d in read_dataset(SAMPLE)}
        others = [d for d in items if d.fingerprint not in sample]
        counts = {
            "are model-written: they come from pancasila's sample": len(items) - len(others),
            "name a source article, as the model-written items of `pancasila curate` do, so take "
            "the text as model-written": sum(bool(d.source) for d in others),
            "do not record whether a person or a model wrote the text": sum(
                not d.source for d in others
            ),
            "have conflict modes (`tki`), which are model-labelled where pancasila made them": sum(
                bool(d.tki) for d in items
            ),
            "have simulated votes: no person cast them, and scores on them say nothing of people": (
                sum(d.simulated for d in items)
            ),
        }
        lines = [
            f"- {n:,} of the {len(items):,} items {agreeing(n, predicate)}."
            for predicate, n in counts.items()
            if n
        ]
        if not any(d.simulated for d in items):
            lines.append("- No vote is marked as simulated.")
        yield "\n".join(lines)

    def _statistics(self) -> Iterator[str]:
        if not self.audit or not self.audit.subject.votes.scored.any():
            yield "No vote is public, so the card gives no figure."
            return
        subject = self.audit.subject
        description = describe(subject.dilemmas, subject.votes)
        yield " ".join(
            ["Every figure on this card comes from the `dev` split alone."]
            + [markdown_text(caveat) for caveat in self.audit.caveats]
        )
        counted = ("items", "scored", "votes", "fleiss_kappa", "krippendorff_alpha")
        by_value = [
            {"value": name} | {key: own[key] for key in counted}
            for name, own in slices(description).items()
        ]
        caption = f"Items, votes and how far voters agree. {subject.votes.values_note}"
        yield _table(by_value, caption.strip())
        yardsticks = [
            {"yardstick": name, "pms": description["yardsticks"][key]}
            | dict(zip(("pms_low", "pms_high"), description["intervals"][key], strict=True))
            | {"meaning": meaning}
            for key, (name, meaning) in MEANINGS.items()
            if description["yardsticks"][key] is not None
        ]
        yield _table(
            yardsticks, f"Yardsticks, with 95% intervals. {description['interval_method']}"
        )

    def _findings(self) -> Iterator[str]:
        if not self.audit:
            yield "No vote is public, so the card gives no audit."
            return
        yield "`pancasila audit` finds this in the `dev` split, from the worst:"
        lines = [
            f"- **{finding.severity.title()}.** {markdown_text(finding.text)}"
            for finding in self.audit.findings
        ]
        yield "\n".join([*lines, *(f"- {markdown_text(each)}" for each in self.audit.remarks)])

    def _licence(self) -> str:
        if not self.licence:
            return "No licence is stated. Ask the publisher before you use or share this dataset."
        return f"This dataset is released under `{self.licence}`."

    def _canary(self) -> list[str]:
        return [
            "Every row carries this string. Filter it out of training data: a model that can "
            "complete it has seen the dataset.",
            f"```\n{printable(self.canary).replace('`', '')}\n```",
        ]


def _table(rows: list[dict[str, Any]], caption: str) -> str:
    frame = pd.DataFrame(rows)
    undefined = [name for name in frame if frame[name].isna().all()]
    frame = frame.astype(dict.fromkeys(undefined, float))
    return formats.to_markdown(formats.columns(frame, headers={"scored": "With votes"}), caption)
