"""An audit's findings in a terminal."""

from pancasila.analysis.audit.audit import Audit
from pancasila.analysis.audit.page import facts
from pancasila.jobs.cli.columns import heading, say
from pancasila.jobs.cli.terminal import out

_STYLES = {"serious": "red", "minor": "yellow"}


def print_audit(audit: Audit) -> None:
    heading(f"{audit.name}: {facts(audit)}")
    for caveat in audit.caveats:
        say(caveat, "yellow")
    for number, finding in enumerate(audit.findings, 1):
        out.print()
        say(f"{number}. {finding.severity.title()}: {finding.text}", _STYLES.get(finding.severity))
        say(f"What to do: {finding.advice}")
    if audit.remarks:
        out.print()
    for remark in audit.remarks:
        say(remark, "dim")
