import pickle
import shutil

import pytest

from pancasila.curation.classify import read_answer
from pancasila.curation.flags import flag_rows
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.framework import bundled_names
from pancasila.framework.scripts import count_words, words
from pancasila.jobs.framework import check_framework, new_framework
from pancasila.letters import read_letter
from pancasila.studies.conflict import read_mode
from tests.frameworks.newsroom import MAJLIS, OPTIONS


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MAJLIS, tmp_path / "own")


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


@pytest.mark.parametrize("source", [*bundled_names(), MAJLIS])
def test_every_framework_that_ships_is_sound_and_survives_copying(source):
    assert check_framework(source) == []
    framework = load_framework(source)
    assert (
        Framework.from_files(framework.files) == pickle.loads(pickle.dumps(framework)) == framework
    )


def test_a_new_framework_is_sound_and_overwrites_nothing(cli, tmp_path):
    assert cli("framework", "new", tmp_path / "rukun negara").status == 0
    assert "rukun-negara is sound" in cli("framework", "check", tmp_path / "rukun negara").output
    again = cli("framework", "new", tmp_path / "rukun negara")
    assert again.status == 2 and "not empty" in again.output


def test_check_names_every_fault_at_once_by_file_and_key(cli, folder):
    edit(folder / "framework.toml", 'label = "الصبر"', 'lable = "الصبر"')
    edit(folder / "reader.toml", "not =", "nope =")
    edit(folder / "curation.toml", "{attempt}", "")
    edit(folder / "prompts/plain.txt", "{question}", "{soalan}")
    (folder / "conflict/judge.txt").rename(folder / "conflict/juge.txt")
    result = cli("framework", "check", folder)
    assert result.status == 2
    assert sorted(check_framework(folder)) == [
        "conflict/judge.txt: is missing",
        "conflict/juge.txt: is unknown, and is not read",
        "curation.toml: generate.retry: must have {attempt}, and no others",
        "framework.toml: values.patience.label: is missing",
        "framework.toml: values.patience.lable: is unknown",
        "prompts/plain.txt: unknown placeholder {soalan}; use {question}, {scenario}, {options}, "
        "{letters}, {population}",
        "reader.toml: nope: is unknown",
    ]


@pytest.mark.parametrize(
    ("file", "old", "new", "fault"),
    [
        ("framework.toml", "options = 3", "options = 4", 'generate.txt: never names "D"'),
        ("framework.toml", "options = 3", "options = 2", 'asks for option "C"'),
        ("framework.toml", '"plain"]', '"bare"]', "there is no prompts/bare.txt"),
        ("framework.toml", '["كرم"]', '["patience"]', "names both generosity and patience"),
        ("framework.toml", "format = 1", "format = 2", "upgrade"),
        ("framework.toml", "فيه حرفه", "{x}", "prompts.shares: unknown placeholder {x}"),
        ("site/ar.toml", "go_on =", "goon =", "site/ar.toml: site.goon: unknown key"),
        ("prompts/plain.txt", "{options}", "{A} {B}", "plain.txt: leaves out option C;"),
        ("curation/label.txt", "الصبر", "", "label.txt: never names الصبر"),
        ("curation/values.csv", ",الصبر,", ",الكرم,", "values.csv has no example of الصبر"),
        ("curation/titles.csv", ",لا,", ",ربما,", "titles.csv, row 4"),
        (
            "curation.toml",
            "min_characters = 50",
            'file = "a.csv"',
            "outlet.articles.file: is unknown",
        ),
        ("prompts/plain.txt", "{options}\n\n", "{options}\n", "after a blank line"),
    ],
)
def test_check_finds_files_that_disagree(folder, file, old, new, fault):
    edit(folder / file, old, new)
    assert fault in "\n".join(check_framework(folder))


def test_a_framework_saved_on_windows_is_the_same_framework(folder):
    for path in folder.rglob("*.*"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "notes.csv").write_text("not part of it")
    assert load_framework(folder) == load_framework(MAJLIS)


def test_an_unknown_framework_names_the_bundled_ones():
    with pytest.raises(InputError, match="moral-foundations, pancasila"):
        load_framework("pancasilla")


def test_replies_are_read_in_the_frameworks_words():
    majlis = load_framework(MAJLIS)
    assert read_letter("A مكلف. B بطيء. الجواب هو C", "ABC", majlis.reader) == "C"
    assert [read_mode(text, majlis) for text in ("ليس تنافس، بل تعاون.", "غير واضح")] == [
        "collaborating",
        None,
    ]
    answers = [
        read_answer(text, majlis) for text in ("نعم، فيه خلاف", "لا أعرف", "نعم أو لا", "No")
    ]
    assert answers == ["نعم", None, None, "لا"]
    assert majlis.parse_value("قيمة الكرم") == "generosity" and not majlis.parse_value("agama")


def test_aliases_apply_only_when_every_value_is_the_frameworks(caplog):
    read = load_framework().read_values
    assert read(["justice", "Agama"]) == {"justice": "social_justice", "Agama": "religion"}
    assert read(["justice", "culinary"]) == {"justice": "justice", "culinary": "culinary"}
    assert not caplog.text
    assert read(["unity", "demokrassi"])["demokrassi"] == "demokrassi"
    assert 'misspelling of "demokrasi"' in caplog.text


def test_words_are_found_without_spaces_and_with_vowel_signs():
    assert words("किसानों का विरोध") == ["किसानों", "का", "विरोध"]
    assert words("提高工资 GDP增长") == ["提高", "高工", "工资", "gdp", "增长"]
    assert len(words("รัฐบาลขึ้นค่าแรง")) > 5
    assert [count_words(text) for text in ("dua kata-kata", "किसानों का", "提高工资。")] == [2, 2, 2]


def test_flags_work_without_spaces_or_capitals():
    def row(id, scenario, options):
        return {"id": id, "scenario": scenario, "question": "?", "options": options, "article": ""}

    options = {
        "A": "召开村民大会共同讨论",
        "B": "召开村民大会共同讨论吧",
        "C": "把问题交给上级部门",
    }
    chinese = [
        row("a", "两个村庄为灌溉用水发生争执", options),
        row("b", "两个村庄为灌溉用水发生冲突", options),
    ]
    assert flag_rows(chinese)[0] == ["repeated_option: A and B", "near_duplicate: b (0.71)"]
    arabic = [row("c", "رفض السيد منصور البيع.", OPTIONS)]
    assert flag_rows(arabic, load_framework(MAJLIS)) == [["name: السيد منصور"]]


def test_one_word_in_place_of_a_list_is_shown_how_to_write_one(tmp_path):
    new_framework(tmp_path / "own")
    (tmp_path / "own/reader.toml").write_text('not = "bukan"\n', encoding="utf-8")
    assert check_framework(tmp_path / "own") == [
        'reader.toml: not: must be a list, as in ["one", "two"]'
    ]
