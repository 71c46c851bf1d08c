import pytest

from pancasila.framework import load_framework

NAMES = {
    "religion": ["Religion", "agama", "Keagamaan", "Ketuhanan Yang Maha Esa", "Sila 1"],
    "humanity": ["HUMANITY.", "Kemanusiaan yang Adil dan Beradab", "sila kedua"],
    "unity": [" unity ", "Persatuan Indonesia", "Sila ke-3 (Persatuan)", "3. Persatuan"],
    "democracy": ["**Demokrasi**", "kerakyatan", "Nilai: demokrasi", "Democracy / Demokrasi"],
    "social_justice": ["social_justice", "SocialJustice", "keadilan_sosial", "Keadilan Sosial"],
    None: ["", "3", "community", "culinary", "agama dan persatuan", "Sila 1 (Unity)", "not unity"],
}


@pytest.mark.parametrize(("text", "value"), [(t, value) for value in NAMES for t in NAMES[value]])
def test_a_value_is_read_only_where_the_text_names_exactly_one(text, value):
    assert load_framework().parse_value(text) == value
