import pytest

from pancasila.curation.config import read_config
from pancasila.errors import InputError

TITLES = '[titles]\nfile = "a.csv"\n'


def test_files_are_found_beside_the_config(tmp_path):
    (tmp_path / "c.toml").write_text(TITLES)
    assert read_config(tmp_path / "c.toml").titles.file == str(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "titles"),
        ("[titles]\nstart = 2024-01-01", "either a file"),
        (TITLES + "start = 2024-01-01\nend = 2024-01-02", "either a file"),
        ("[titles]\nstart = 2024-02-01\nend = 2024-01-01", "after end"),
        ("[titles]\nstart = 2024-01-01\nend = 2999-01-01", "before today"),
        (TITLES + "[dedupe]\ntreshold = 0.3", "dedupe.treshold: unknown field"),
        (TITLES + '[index]\nurl = "https://berita.example/indeks"', r"\{date\}"),
        (TITLES + '[index]\nlink = "a[["', "index.link: not a CSS selector"),
        (TITLES + '[articles]\nmore_boilerplate = ["("]', "not a regular expression"),
        (TITLES + '[crawl]\ncontact = "a\\r\\nCookie: b"', "crawl.contact"),
        ("format = 2\n" + TITLES, "upgrade"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_config(tmp_path / "c.toml")
