"""Folding a table with a row for each vote into one with a row for each dilemma."""

from typing import Any

from pancasila.importer import layout
from pancasila.importer.cells import weight_of
from pancasila.importer.columns import Columns, plain_text
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row

ROW_A_PERSON = "a file with a row for each person is read by `pancasila survey import`"


def gather_voters(columns: Columns, named: dict[str, list[str]], item: list[str]) -> list[str]:
    """The columns that now hold the votes. Rows that agree in `item` are one dilemma's."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in columns.rows:
        groups.setdefault(tuple(map(row.text, item)), []).append(row)
    voter, choice = named.get("voter"), named.get("votes", [])
    about, weight = named.get("demographics", []), named.get("weight", [])
    if not voter and (about or weight or len(groups) < len(columns.rows)):
        voter = columns.only(layout.VOTER, "voter")
    if not voter and (about or weight):
        raise columns.error(
            "--demographics and --weight need a row for each vote, and --voter to say whose it "
            f"is; {ROW_A_PERSON}"
        )
    if not voter:
        return choice
    choice = choice or columns.only(layout.CHOICE, "votes")
    if len(choice) != 1 or len(voter) != 1 or len(weight) > 1:
        raise columns.error(
            "with a row for each vote, --voter, --votes and --weight name one column each; "
            + ROW_A_PERSON
        )
    columns.use("voter", voter, "the file has a row for each vote")
    for role in named.keys() & {"demographics", "weight"}:
        columns.use(role, named[role])
    columns.take(choice)

    def ballot(row: Row) -> dict[str, Any]:
        vote = {"voter": row.cells[voter[0]], "choice": row.cells[choice[0]], "row": row}
        vote["demographics"] = {name: plain_text(row.cells[name], name) for name in about}
        if weight and row.text(choice[0]):
            vote["weight"] = weight_of(row.cells[weight[0]])
        return vote

    ballots = dict(zip(map(id, columns.rows), each_row(ballot, columns.rows), strict=True))
    columns.merge_rows(list(groups.values()))
    columns.add(choice[0], ([ballots[id(r)] for r in rows] for rows in groups.values()), "ballots")
    return choice
