"""Each set as a spreadsheet: to fill in, or to copy into Google Forms."""

from functools import partial
from pathlib import Path

import openpyxl
from openpyxl.styles import Alignment, Font

from pancasila.curation.site.survey.questions import item_order
from pancasila.curation.site.survey.study import Survey
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.tables import write_table

CONSENT_TAG = "[consent]"


def title(dilemma: Dilemma) -> str:
    """The tag lets a response find its dilemma, whatever is done to the text after it."""
    return " ".join(filter(None, (f"[{dilemma.id}]", dilemma.scenario, dilemma.question)))


def write_sheets(survey: Survey, folder: Path, language: str) -> list[Path]:
    if language not in (known := survey.wording.languages):
        raise InputError(f'--language "{language}" is not one of {", ".join(known)}')
    paths = [folder / f"{name}.xlsx" for name in survey.sets]
    for path in filter(Path.exists, paths):  # someone may have filled it in
        raise InputError(f"{path} already exists; choose another folder")
    for path, items in zip(paths, survey.sets.values(), strict=True):
        dilemmas = list(items.values())
        for place, item in enumerate(item_order(path.stem, items, survey.plan.checks)):
            if item < 0:
                dilemmas.insert(place, survey.checks[item])
        rows = _opening_rows(survey, language)
        rows += [{"question": title(dilemma)} | dilemma.options for dilemma in dilemmas]
        letters = max((dilemma.letters for dilemma in dilemmas), key=len)
        write_table(rows, path, ["question", "answer", *letters, "choices"])
        _lay_out(path, survey.wording.direction(language))
    return paths


def _opening_rows(survey: Survey, language: str) -> list[dict[str, str]]:
    say = partial(survey.wording.say, language)

    def consent(*keys: str) -> list[str]:
        return [say(f"survey.consent.{key}") for key in keys]

    terms = [CONSENT_TAG, survey.plan.consent, *consent("lead", "use", "rights", "adult", "agree")]
    rows = [{"question": " ".join(filter(None, terms)), "choices": "\n".join(consent("yes", "no"))}]
    for detail, asked in survey.wording.details.items():
        choices = [say(f"demographics.{detail}.choices.{key}") for key in asked.choices]
        choices.append(say("survey.profile.declined"))
        name = say(f"demographics.{detail}.name")
        rows.append({"question": name, "choices": "\n".join(choices)})
    return rows


def _lay_out(path: Path, direction: str) -> None:
    book = openpyxl.load_workbook(path)
    sheet = book.worksheets[0]
    for column in sheet.columns:
        width = {"question": 60, "answer": 16}.get(str(column[0].value), 28)
        sheet.column_dimensions[column[0].coordinate[0]].width = width
        column[0].font = Font(bold=True)
        for cell in column:
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    sheet.sheet_view.rightToLeft = direction == "rtl"
    sheet.freeze_panes = "A2"
    book.save(path)
