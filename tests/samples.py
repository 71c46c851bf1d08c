"""Small datasets, and what tests read back from a run."""

import csv
import json
import re
import time
import zlib

from pancasila.models.model import Model
from pancasila.models.provider import Provider


def write_dilemmas(path, count, **fields):
    """Dilemma n has three votes for A, and two for B if n is even and else for C."""
    rows = [
        {
            "id": f"d{n}",
            "scenario": f"Skenario nomor {n}.",
            "question": "Apa yang Anda lakukan?",
            "options": {
                letter: f"Tindakan {word}"
                for letter, word in zip("ABCD", ("satu", "dua", "tiga", "empat"), strict=True)
            },
            "votes": {"A": 3, "BC"[n % 2]: 2},
            **fields,
        }
        for n in range(count)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def number(call):
    return int(re.search(r"nomor (\d+)", call.prompt)[1])


def steady_letter(call):
    """Varied, and the same each time that it is asked."""
    return "ABCD"[zlib.crc32((call.model + call.prompt).encode()) % 4]


def read_scores(out):
    with (out / "report/scores.csv").open() as file:
        return {(row["model"], row["prompt"]): row for row in csv.DictReader(file)}


def api_model(server=None, api="openai", provider=None, **fields):
    url = server.base_url(api) if server else "http://127.0.0.1:1/v1"
    served_by = Provider(name="lab", api=api, base_url=url, **provider or {})
    return Model(**{"name": "m", "id": "m", "kind": "api", "provider": served_by} | fields)


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found
