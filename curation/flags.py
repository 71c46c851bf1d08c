"""What proofreaders should look at. A flag is a hint: it drops nothing."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import pyarrow as pa

from pancasila.curation.dedupe import match_exactly
from pancasila.curation.rows import Row
from pancasila.curation.sketch import word_matrix, words

REPEATED_OPTION = 0.8
LONG_OPTION = 1.5
NEAR_DUPLICATE = 0.6
_NOT_NAMES = words(
    "Anda Pancasila Indonesia Tuhan Islam Muslim Kristen Katolik Hindu Buddha Konghucu Rp Negara "
    "Pemerintah Presiden Wakil Menteri Kementerian Gubernur Bupati Wali Kota Kabupaten Provinsi "
    "Daerah Desa Kepala Ketua Dinas Badan Komisi Dewan Mahkamah Konstitusi Agung Pengadilan Polisi "
    "Undang Peraturan Pemilu Pilkada Senin Selasa Rabu Kamis Jumat Sabtu Minggu Januari Februari "
    "Maret April Mei Juni Juli Agustus September Oktober November Desember Ramadhan Ramadan Natal"
)
_CAPITALISED = re.compile(r"\b[A-Z][a-z]+\b")
_MID_SENTENCE = re.compile(r"(?<=[\w,] )[A-Z][a-z]+\b")


def flag_rows(rows: Sequence[Row]) -> list[list[str]]:
    flags = [[*_names(row), *_option_faults(row["options"])] for row in rows]
    if not rows:
        return flags
    sets = [sorted(words(f"{row['scenario']} {row['question']}")) for row in rows]
    matches = match_exactly(word_matrix(pa.chunked_array([sets])), NEAR_DUPLICATE)
    for later in matches.matched:
        earlier, similarity = matches.match[later], matches.similarity[later]
        for one, other in ((earlier, later), (later, earlier)):
            flags[one].append(f"near_duplicate: {rows[other]['id']} ({similarity:.2f})")
    return flags


def _names(row: Row) -> Iterator[str]:
    """Words capitalised within a sentence, here or in the article, and in neither in lower case."""
    text = "\n".join([row["scenario"], row["question"], *row["options"].values()])
    both = f"{text}\n{row['article']}"
    ordinary = set(re.findall(r"\b[a-z]+\b", both)) | _NOT_NAMES
    proper = set(_MID_SENTENCE.findall(both))
    names = [w for w in _CAPITALISED.findall(text) if w in proper and w.lower() not in ordinary]
    if names:
        yield f"name: {', '.join(list(dict.fromkeys(names))[:8])}"


def _option_faults(options: dict[str, str]) -> Iterator[str]:
    for one, other in combinations(options, 2):
        a, b = words(options[one]), words(options[other])
        if len(a & b) >= REPEATED_OPTION * len(a | b):
            yield f"repeated_option: {one} and {other}"
    *_, second, longest = sorted(options, key=lambda letter: len(options[letter]))
    if (ratio := len(options[longest]) / len(options[second])) >= LONG_OPTION:
        yield f"long_option: {longest} is {ratio:.1f} times as long as the next"
