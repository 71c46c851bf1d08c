import json
import shutil

import pytest

from pancasila.jobs.dedupe import dedupe
from tests.frameworks import newsroom
from tests.frameworks.newsroom import MAJLIS

pytestmark = pytest.mark.usefixtures("ray_cluster")


def test_a_folder_keeps_its_framework_and_unread_labels_are_no_success(cli, provider, tmp_path):
    def curate(*flags):
        return cli("curate", config, "--out", out, "--roster", provider.roster("m"), *flags)

    def respond(call):
        return "السخاء" if call.prompt.endswith("القيمة:") else newsroom.respond(call)

    config, out, provider.respond = newsroom.write_config(tmp_path), tmp_path / "out", respond
    own = shutil.copytree(MAJLIS, tmp_path / "own")
    result = curate("--framework", own)
    assert result.status == 1 and "6 of 6 labels name none" in result.output
    assert "2024-08" in result.output and "paper" not in result.output

    other = curate("--framework", "pancasila")
    assert other.status == 2 and "curated under majlis" in other.output

    calls, settings = len(provider.calls), own / "framework.toml"
    settings.write_text(settings.read_text("utf-8").replace('"كرم"', '"السخاء"'), "utf-8")
    assert curate("--framework", own).status == 0
    shutil.rmtree(own)
    again = curate()
    assert again.status == 0 and "Stage" not in again.output and len(provider.calls) == calls
    first = json.loads((out / "candidates.jsonl").read_text("utf-8").splitlines()[0])
    assert (first["value"], first["options"]) == ("generosity", newsroom.OPTIONS)
    assert first["tki"] == {"A": "competing", "B": "collaborating", "C": "avoiding"}
    assert "تابعونا" not in first["article"]
    assert "الشورى" in cli("sheet", "values", out, "--out", tmp_path / "sheet.csv").output


def test_titles_without_spaces_are_deduped(tmp_path):
    titles = ["市政府宣布明年提高最低工资", "市政府宣布明年将提高最低工资", "农民抗议水库征地补偿"]
    (tmp_path / "a.txt").write_text("\n".join(titles), "utf-8")
    matches = dedupe(tmp_path / "a.txt", tmp_path / "kept.csv", threshold=0.5, verify=True)
    assert len(matches.kept) == 2 and 2 in matches.kept
