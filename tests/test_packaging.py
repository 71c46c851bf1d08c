"""The package as users install it, run outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROOMS = ("analysis", "backends", "curation", "jobs")


def test_wheel_built_from_the_sdist_holds_everything_and_runs(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    for room in (*ROOMS, "pancasila/data"):
        files = [p for p in (ROOT / room).rglob("*") if p.is_file() and p.suffix != ".pyc"]
        assert {
            f"pancasila/{p.relative_to(ROOT).as_posix().removeprefix('pancasila/')}" for p in files
        } <= packed
    (tmp_path / "analysis.py").write_text("raise SystemExit('a module of the user was imported')")
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    command = [
        sys.executable,
        "-S",
        "-m",
        "pancasila",
        "stats",
        "sample",
    ]  # -S: no editable install
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert result.returncode == 0 and "simulated" in result.stdout, result.stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pancasila", "--help"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"ray", "pandas", "numpy", "pyarrow", "pydantic", "openai", "torch"}
