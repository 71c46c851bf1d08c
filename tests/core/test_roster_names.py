import pytest

from pancasila.errors import InputError
from pancasila.models.roster import load_roster


@pytest.mark.parametrize(
    "text",
    [
        '[models.Mine]\nprovider = "openai"\n[models.mine]\nprovider = "gemini"',
        '[models."gpt-5.4"]\nrpm = 1\n[models."GPT-5.4"]\nrpm = 2',
        "[providers.OpenAI]\nrpm = 1\n[providers.openai]\nrpm = 2",
    ],
)
def test_names_that_differ_only_in_case_are_refused(tmp_path, text):
    (path := tmp_path / "roster.toml").write_text(text)
    with pytest.raises(InputError, match="differ only in case"):
        load_roster(path)
