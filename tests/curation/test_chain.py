import json
import re
from collections import Counter

import pyarrow.parquet as pq
import pytest

from pancasila.dilemma import Dilemma
from pancasila.tables import read_table, write_table
from tests.curation import newsroom
from tests.curation.newsroom import DILEMMAS, stage_of, write_config
from tests.stand_ins.news import CHALLENGE, Answer
from tests.stand_ins.provider import error

pytestmark = pytest.mark.usefixtures("ray_cluster")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def curate(cli, site, provider, tmp_path, out):
    site.stories, provider.respond = newsroom.stories(), newsroom.respond

    def run(*flags, location=out, **tables):
        config, roster = write_config(tmp_path, site, **tables), provider.roster("m", "j")
        return cli("curate", config, "--out", location, "--roster", roster, *flags)

    return run


def rows(out, stage):
    return pq.read_table(out / f"{stage}.parquet").to_pylist()


def test_from_crawl_to_candidates_and_nothing_twice(curate, cli, site, provider, out, tmp_path):
    result = curate(location=out.as_uri())
    assert result.status == 0, result.output
    assert "Funnel: 8 → 7 → 3 → 3 → 3" in result.output
    assert "precision 1.000 (2/2), recall 1.000 (2/2)" in result.output
    assert "Four distinct modes: 100.0% (3 of 3" in result.output
    candidates = [json.loads(line) for line in (out / "candidates.jsonl").read_text().splitlines()]
    assert candidates == rows(out, "candidates")
    assert sorted(row["title"] for row in candidates) == sorted(DILEMMAS)
    for row in candidates:
        dilemma = Dilemma(**{name: row[name] for name in row if name in Dilemma.model_fields})
        assert dilemma.scenario == f"Ada {row['title'].lower()}."
        assert (dilemma.value, dilemma.tki["A"]) == ("social_justice", "competing")
        assert row["format"] == 1 and row["flags"] == [] and "Bagian 4" in row["article"]
    (repeat,) = (row for row in rows(out, "dedupe") if row["dropped"])
    assert repeat["matched_id"] in {row["id"] for row in rows(out, "classify")}
    assert (repeat["matched_title"].lower(), repeat["similarity"]) == ("harga emas naik", 1)
    asked = Counter(map(stage_of, provider.calls))
    assert asked == {"classify": 7 + 4, "generate": 3, "label": 3, "tki": 12}
    assert sum("/read/" in visit.path for visit in site.visits) <= 3 + 1  # the check's one page

    visits = len(site.visits)
    again = curate()
    assert again.status == 0 and "Stage" not in again.output
    assert "Nothing to ask" in curate("--dry-run", label='model = "m"\nforced = false').output
    assert (len(provider.calls), len(site.visits)) == (29, visits)

    sheet = tmp_path / "values.xlsx"
    assert cli("sheet", "values", out, "--out", sheet, "--count", "2").status == 0
    assert [row.cells["value"] for row in read_table(sheet).rows] == [None, None]

    # A changed template: that stage is asked again, and nothing made from the old one remains.
    (tmp_path / "label.txt").write_text("{examples} {skenario} {pertanyaan} Label:")
    provider.respond = lambda call: "agama"
    changed = {"label": 'model = "m"\ntemplate = "label.txt"'}
    assert curate("--only", "tki", **changed).status == 2
    assert curate("--only", "label", **changed).status == 0
    assert not (out / "candidates.jsonl").exists() and not (out / "tki.parquet").exists()
    assert curate(**changed).status == 0 and len(provider.calls) == 29 + 3
    assert {row["value"] for row in rows(out, "candidates")} == {"religion"}


def test_what_failed_is_missing_and_alone_is_asked_again(curate, site, provider, out):
    def respond(call):
        failing = call.prompt.endswith("Nikel\nJawaban:")
        return error(400) if failing else newsroom.respond(call)

    provider.respond = respond
    site.intercept = lambda path: Answer(status=500) if "/1/berita" in path else None
    result = curate("--until", "articles")
    assert result.status == 1 and "Incomplete" in result.output
    for stage, title in zip(("classify", "articles"), DILEMMAS, strict=False):
        (row,) = (row for row in rows(out, stage) if row["missing"])
        assert (row["title"], row["dropped"]) == (title, None)
    provider.respond, site.intercept = newsroom.respond, lambda path: None
    provider.calls.clear()
    result = curate("--until", "articles")
    assert result.status == 0 and "8 → 7 → 3 → 3" in result.output and len(provider.calls) == 1


def test_a_shared_store_is_remembered_so_that_a_resumed_run_pays_nothing_again(
    curate, provider, out, tmp_path
):
    assert curate("--until", "classify", "--store", tmp_path / "shared").status == 0
    (out / "classify.parquet").unlink()  # as if killed before the stage was saved
    provider.calls.clear()
    elsewhere = curate("--until", "classify", "--store", tmp_path / "other")
    assert elsewhere.status == 2 and "move them" in elsewhere.output
    assert curate("--until", "classify").status == 0 and not provider.calls


def test_one_budget_covers_all_stages(curate, provider):
    result = curate("--budget", "0.0036")  # enough for any one stage
    spent = sum(len(call.prompt) // 4 + 2 for call in provider.calls) / 1e6
    assert result.status == 1 and "budget" in result.output
    assert 0 < spent <= 0.0036


def test_a_dry_run_prices_every_stage_and_asks_nothing(curate, site, provider, out):
    result = curate("--dry-run")
    assert result.status == 0 and not provider.calls and not list(out.glob("*.*"))
    counts = re.findall(r"(\w+): (?:about )?(\d+) requests", result.output)
    assert counts == [("classify", "11"), ("generate", "2"), ("label", "2"), ("tki", "8")]
    assert "$" in result.output and not any("/read/" in path for path in site.asked)


def test_a_challenge_on_the_index_stops_the_chain(curate, site, out):
    site.intercept = lambda path: Answer(CHALLENGE, 202) if "02-01" in path else None
    result = curate()
    assert result.status == 1 and "bot challenge" in result.output
    assert not (out / "titles.parquet").exists()


def test_nothing_is_paid_unless_articles_can_be_had(curate, provider, tmp_path, out):
    write_table([{"judul": title} for title in DILEMMAS], tmp_path / "titles.csv")
    titles = 'file = "titles.csv"'
    result = curate(titles=titles)
    assert result.status == 2 and "no url" in result.output and not provider.calls

    write_table([{"title": DILEMMAS[0], "body": "isi " * 99}], tmp_path / "bodies.csv")
    tables = {"titles": titles, "articles": 'file = "bodies.csv"', "classify": 'model = "m"'}
    result = curate("--until", "articles", "--limit", "2", **tables)
    assert result.status == 0 and "model-labelled" in result.output and len(provider.calls) == 1
    assert [row["dropped"] for row in rows(out, "classify")] == [
        None,
        "no article: not in the file",
    ]

    write_table([{"title": DILEMMAS[0], "body": "baru " * 99}], tmp_path / "bodies.csv")
    assert curate("--only", "articles", "--limit", "2", **tables).status == 0
    assert rows(out, "articles")[0]["article"].startswith("baru")


def test_a_bad_template_is_found_before_the_crawl(curate, site, tmp_path):
    (tmp_path / "value.txt").write_text("{skenario} {pertanyaan}")
    result = curate(label='model = "m"\ntemplate = "value.txt"')
    assert result.status == 2 and "zero-shot" in result.output and not site.visits


def test_a_store_that_cannot_be_written_is_one_message(curate, provider, tmp_path):
    (tmp_path / "file").touch()
    result = curate("--store", tmp_path / "file/store")
    assert result.status in (1, 2) and "Traceback" not in result.output
    assert "file/store" in result.output and not provider.calls


def test_the_sheet_of_titles_is_seeded_and_never_overwrites_labels(curate, cli, out, tmp_path):
    def draw(name):
        return cli("sheet", "titles", out, "--out", tmp_path / name, "--count", "5")

    assert "--until dedupe" in draw("a.csv").output
    curate("--until", "dedupe")
    assert draw("a.csv").status == draw("b.csv").status == 0 and draw("a.csv").status == 2
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert [row.cells["label"] for row in read_table(tmp_path / "a.csv").rows] == [None] * 5


def test_a_torn_output_is_made_again_and_a_newer_or_foreign_one_is_refused(curate, out):
    curate("--until", "titles")
    path = out / "titles.parquet"
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert curate("--until", "titles").status == 0 and path.read_bytes() == whole
    table = pq.read_table(path)
    for metadata, cause in [({"pancasila.curation": '{"format": 2}'}, "upgrade"), ({}, "another")]:
        pq.write_table(table.replace_schema_metadata(metadata), path)
        result = curate("--until", "titles")
        assert result.status == 2 and cause in result.output
