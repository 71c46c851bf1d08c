"""The audit's files: a page in the report's style, its tables and figures, and items.csv."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from pancasila.analysis.audit.audit import Audit
from pancasila.analysis.report.exhibits import Exhibit, exhibit, slug, templates
from pancasila.analysis.report.formats import to_csv
from pancasila.analysis.report.results import Table
from pancasila.analysis.report.wording import count
from pancasila.version import __version__

PAGE, ITEMS = "index.html", "items.csv"
SIGN = b'<meta name="generator" content="pancasila audit">'
"""By which a later audit knows the page as its own."""


def audit_files(audits: Sequence[Audit]) -> dict[str, bytes]:
    """The files by their paths under the audit's folder. The page is last."""
    files = {ITEMS: to_csv(pd.concat([audit.items() for audit in audits])).encode()}

    def shown(audit: Audit, table: Table) -> Exhibit:
        named = replace(table, name=f"{slug(audit.name)[:40]}-{table.name}")
        simulated = bool(audit.subject.votes.simulated.any())
        return exhibit(named, files, " ".join(audit.caveats), simulated=simulated)

    datasets = [
        {
            "audit": audit,
            "facts": facts(audit),
            "checks": [
                (check, [shown(audit, table) for table in check.tables if len(table.frame)])
                for check in audit.checks
            ],
        }
        for audit in audits
    ]
    page = templates().get_template("audit.html").render(datasets=datasets, version=__version__)
    return files | {PAGE: page.encode()}


def facts(audit: Audit) -> str:
    """Say how large the dataset is, and how many of its findings are serious."""
    votes = audit.subject.votes
    serious = sum(finding.severity == "serious" for finding in audit.findings)
    scored = int(votes.scored.sum())
    voted = "all" if scored == len(votes) else f"{scored:,}" if scored else "none"
    return (
        f"{count(len(votes), 'item')}, {voted} with votes; "
        f"{count(serious, 'serious finding') if serious else 'no serious finding'}"
    )
