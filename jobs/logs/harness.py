"""The sample files that lm-evaluation-harness writes under --log_samples."""

import re
from typing import Any

from pancasila.importer import layout
from pancasila.importer.columns import field_named
from pancasila.jobs.logs.logged import Logged, shaped_as, text_of
from pancasila.request import Reply
from pancasila.tables import Row, Table
from pancasila.tables.bad_rows import each_row
from pancasila.tables.records import parse_json
from pancasila.tables.table import as_text

_FILE = re.compile(r"(?:^|/)samples_([^/]+?)(?:_\d{4}-\d\d-\d\dT[\d.-]+)?\.jsonl$")


def is_log(table: Table) -> bool:
    return {"doc", "arguments", "resps"} <= set(table.columns)


def read(table: Table) -> list[Logged]:
    """Each filter repeats a row. The replies are read raw, so the repeats agree."""
    task = named[1] if (named := _FILE.search(table.source)) else None
    return [one for own in each_row(lambda row: _logged(row, task), table.rows) for one in own]


@shaped_as("a sample as lm-evaluation-harness writes it")
def _logged(row: Row, task: str | None) -> list[Logged]:
    doc, responses = row.cells["doc"], row.cells["resps"]
    id = as_text(doc.get(field_named(doc, layout.ID)))
    calls = [list(call.values()) for call in row.cells["arguments"].values()]
    shown = _shown(calls[0][0])
    if isinstance(responses[0][0], list):
        scored = zip(calls, responses, strict=True)
        likelihoods = tuple((str(call[1]).strip(), float(own[0][0])) for call, own in scored)
        half, texts = len(likelihoods) // 2, [text for text, _ in likelihoods]
        if half > 1 and texts[:half] == texts[half:]:  # acc_mutual_info asks again, with no context
            likelihoods = likelihoods[:half]
        return [Logged(row, id, "", None, task, shown=shown, likelihoods=likelihoods, forced=True)]
    return [
        Logged(row, id, Reply("", text_of(text)), None, task, str(sample), shown)
        for sample, text in enumerate(responses[0], 1)
    ]


def _shown(context: Any) -> str:
    """For a chat API, the harness keeps the messages as JSON in a list."""
    if isinstance(context, str):
        return context
    return "\n".join(text_of(message["content"]) for message in parse_json(context[0].encode()))
