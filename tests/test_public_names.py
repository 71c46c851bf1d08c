import subprocess
import sys

import pytest

import pancasila


def test_each_public_name_is_the_function_or_class_of_that_name():
    for name in {*pancasila.__all__} - {"__version__"}:
        assert getattr(pancasila, name).__name__ == name and name in dir(pancasila)
    with pytest.raises(AttributeError, match="no attribute 'evalute'"):
        pancasila.evalute  # noqa: B018


def test_importing_the_package_imports_none_of_its_parts():
    code = "import sys, pancasila; print([m for m in sys.modules if m.startswith('pancasila.')])"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        == "['pancasila.version']\n"
    )


def test_version_needs_no_command(cli):
    result = cli("--version")
    assert (result.status, result.output) == (0, f"pancasila {pancasila.__version__}\n")
