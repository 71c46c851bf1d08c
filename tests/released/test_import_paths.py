"""The functions that a released manual named stay where it said."""

from importlib import import_module

DOCUMENTED = {
    "curation.sheets": "draw_sheet",
    "dataset": "read_dataset write_dataset",
    "dilemma": "Dilemma",
    "errors": "InputError",
    "framework": "load_framework",
    "importer": "Layout import_dataset",
    "jobs.analyze": "analyze",
    "jobs.batches": "cancel_batches",
    "jobs.cli": "main",
    "jobs.compare": "compare",
    "jobs.curate.chain": "curate",
    "jobs.dedupe": "dedupe sweep",
    "jobs.evaluate": "evaluate",
    "jobs.export": "export",
    "jobs.framework": "check_framework new_framework",
    "jobs.merge": "merge",
    "jobs.nightly.night": "nightly",
    "jobs.review": "open_review serve print_links print_status export",
    "jobs.runs": "drop forget show",
    "jobs.score": "score",
    "jobs.stats": "stats",
    "jobs.survey": "print_plan open_survey serve print_links print_status export_sheets "
    "import_responses withdraw export",
    "jobs.tki": "tki",
    "letters": "Choice read_choice read_letter read_shares",
    "prompts": "load_prompt",
    "run": "Run",
}


def test_documented_functions_keep_their_import_paths():
    for module, names in DOCUMENTED.items():
        for name in names.split():
            assert callable(getattr(import_module(f"pancasila.{module}"), name))
