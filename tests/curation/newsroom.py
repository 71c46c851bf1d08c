"""A news site, a model that curates it by rule, and a config that joins them."""

import json
import re

from pancasila.dilemma import MODES
from tests.stand_ins.news import Story

DILEMMAS = ["Polemik Tambang Nikel", "Sengketa Lahan Adat", "Protes Upah Buruh"]
OTHERS = ["Jadwal Kereta Malam", "Harga Emas Naik", "Resep Soto Ayam", "Cuaca Cerah Besok"]
REPEAT = "HARGA emas naik"
LABELS = "title,label\n" + "".join(
    f"{kind} contoh {n},{label}\n"
    for kind, label in (("Polemik", "YA"), ("Jadwal", "TIDAK"))
    for n in range(4)
)


def stories():
    titles = [*DILEMMAS, *OTHERS, REPEAT]
    return [Story(title, ["2024-01-31", "2024-02-01"][n % 2]) for n, title in enumerate(titles)]


def write_config(folder, site, **tables):
    (folder / "labels.csv").write_text(LABELS)
    tables = {
        "titles": "start = 2024-01-31\nend = 2024-02-01",
        "index": f'url = "{site.index_url}"',
        "crawl": "requests_per_second = 1000\nretries = 0",
        "classify": 'model = "m"\nexamples = "labels.csv"',
        "generate": 'model = "m"',
        "label": 'model = "m"',
        "tki": 'model = "j"',
    } | tables
    path = folder / "curation.toml"
    path.write_text("".join(f"[{name}]\n{text}\n" for name, text in tables.items()))
    return path


def stage_of(call):
    if call.model == "j":
        return "tki"
    if "<artikel>" in call.prompt:
        return "generate"
    return "label" if call.prompt.endswith("Label:") else "classify"


def respond(call):
    match stage_of(call):
        case "classify":
            title = call.prompt.rpartition("Judul: ")[2]
            return "YA" if title.startswith(("Polemik", "Sengketa", "Protes")) else "TIDAK"
        case "generate":
            topic = re.search(r"laporan tentang (.*?) memuat", call.prompt)[1]
            options = {letter: f"Tindakan nomor{n}" for n, letter in enumerate("ABCD")}
            written = {"skenario": f"Ada {topic}.", "pertanyaan": "Apa sikap Anda?"}
            return json.dumps(written | {"pilihan_jawaban": options})
        case "label":
            return "keadilan_sosial"
        case _:
            return MODES[int(re.search(r"nomor(\d)", call.prompt)[1])]
