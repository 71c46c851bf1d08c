"""The paper's own figures, from its released files."""

import pytest

from pancasila import stats

# Items; then the mean words, and the mean characters, of a scenario, a question and an option.
TABLE_1 = {
    "Religion": (92, 34.51, 21.51, 18.49, 273.20, 169.41, 147.64),
    "Humanity": (430, 35.15, 21.37, 18.54, 274.28, 164.21, 146.47),
    "Unity": (290, 37.07, 21.71, 18.82, 289.43, 169.35, 150.20),
    "Democracy": (552, 35.94, 21.49, 18.37, 284.44, 167.09, 146.24),
    "Social justice": (470, 36.84, 21.67, 19.04, 290.49, 170.72, 151.57),
}


def test_the_released_files_give_table_1_and_the_human_baseline(shared, cli, tmp_path):
    files = sorted((shared / "data/pancasila").glob("indonesian_*.jsonl"))
    out = tmp_path / "paper.jsonl"
    assert cli("import", *files, "--votes", "Gold_Answer", "--out", out).status == 0
    found = stats(out)
    for own in found["per_value"].values():
        figures = own["items"], *own["words"].values(), *own["characters"].values()
        assert figures == pytest.approx(TABLE_1[own["name"]], abs=0.0051)
    assert (found["items"], found["scored"]) == (1834, 366)
    assert found["yardsticks"]["oracle"] == pytest.approx(0.616, abs=0.002)
