"""What tests read back from a run of several datasets."""

import csv


def column(out, name):
    """A column of scores.csv, by "DATASET MODEL", and the prompt if it is not `universal`."""
    with (out / "report/scores.csv").open() as file:
        return {
            "{dataset} {model} {prompt}".format_map(row).removesuffix(" universal"): row[name]
            for row in csv.DictReader(file)
        }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
