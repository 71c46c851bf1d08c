import pytest

from pancasila.errors import InputError
from pancasila.storage.config import read_toml


def test_reads_a_file_saved_by_notepad(tmp_path):
    (tmp_path / "a.toml").write_bytes('\ufeff[lab]\r\nname = "é"\r\n'.encode())
    assert read_toml(tmp_path / "a.toml") == {"lab": {"name": "é"}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a = 1\nb = \n", "not valid TOML.*line 2"),
        ("a = “x”".encode(), "straight quotes"),
        (b'a = 1\nb = "\xe9"', "line 2: not UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * (2**20 + 1), "limit of 1 MiB"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"a.toml.*{cause}"):
        read_toml(tmp_path / "a.toml")
