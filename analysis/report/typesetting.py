"""Text measured, wrapped and spelled for the figures and for LaTeX."""

import atexit
import re
import shutil
import tempfile
from functools import cache, lru_cache
from pathlib import Path
from string import printable as _ASCII

import numpy as np
from anyascii import anyascii
from fontTools import subset
from matplotlib import get_data_path
from matplotlib.font_manager import fontManager, get_font
from matplotlib.ft2font import LoadFlags

FIGURE_FONTS = ["STIXGeneral", "DejaVu Sans"]  # the first is far quicker to embed in a PDF
WIDEST_FONT = "DejaVuSans"  # wider than any that a browser will use
_OUTLINE_SIZE = 100
_UNFIT = ("Last Resort", "cm")  # a box for every letter; not in Unicode order


@lru_cache(maxsize=50_000)
def ems(text: str, font: str) -> float:
    """The text's width in one of matplotlib's fonts."""
    return sum(_advance(character, font) for character in text)


def wrap(text: str, limit: float, font: str) -> list[str]:
    """Lines of at most `limit` ems. A longer word is broken."""
    if ems(text, font) <= limit:
        return [text] if text else []
    lines = [""]
    for word in re.findall(r"[^ /_-]*[ /_-]?", text):
        for piece in [word] if ems(word.rstrip(), font) <= limit else word:
            if lines[-1] and ems((lines[-1] + piece).rstrip(), font) > limit:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines if line.strip()]


def romanised(text: str) -> str:
    return "".join(anyascii(character) or f"U+{ord(character):04X}" for character in text)


def fonts_for(text: str) -> tuple[list[str], dict[int, str]]:
    """The installed fonts that this text needs, and spellings for what none of them has."""
    found = {character: font_with(character) for character in sorted(set(text) - set(_ASCII))}
    families = dict.fromkeys([FIGURE_FONTS[0], *filter(None, found.values())])
    return list(families), {ord(c): romanised(c) for c, font in found.items() if not font}


@cache
def font_with(character: str) -> str | None:
    regular = [f for f in fontManager.ttflist if (f.style, f.weight) == ("normal", 400)]
    for font in sorted(regular, key=lambda f: ([f.name != n for n in FIGURE_FONTS], f.name)):
        if not font.name.startswith(_UNFIT) and get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None


@cache
def ascii_font() -> Path:
    """The file of the figures' font, cut down to ASCII and to no ligature or kerning.

    Each PDF cuts its own letters out of a font, which takes far longer from the whole one.
    """
    options = subset.Options(layout_features=[], hinting=False, notdef_outline=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB"]
    font, cutter = subset.load_font(_file(FIGURE_FONTS[0]), options), subset.Subsetter(options)
    cutter.populate(text=_ASCII)
    cutter.subset(font)
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
    font.save(path := Path(folder, "ascii.ttf"))
    font.close()
    return path


def outline(text: str) -> tuple[np.ndarray, np.ndarray]:
    """The points, in ems, and the path codes of an ASCII text in the figures' font."""
    points, codes = zip(*map(_letter_outline, text), strict=True)
    starts = np.cumsum([0, *(_advance(letter, FIGURE_FONTS[0]) for letter in text[:-1])])
    placed = np.concatenate(points)
    placed[:, 0] += np.repeat(starts, [*map(len, points)])
    return placed, np.concatenate(codes)


@cache
def _letter_outline(letter: str) -> tuple[np.ndarray, np.ndarray]:
    font = get_font(_file(FIGURE_FONTS[0]))
    font.set_size(_OUTLINE_SIZE, 72)
    font.load_char(ord(letter), LoadFlags.NO_HINTING)
    points, codes = font.get_path()
    return points / _OUTLINE_SIZE, codes


def _file(name: str) -> str:
    return str(Path(get_data_path(), "fonts", "ttf", f"{name}.ttf"))


@cache
def _advance(character: str, name: str) -> float:
    font = get_font(_file(name))
    if not (glyph := font.get_char_index(ord(character))):
        return 1.1
    return float(font.load_glyph(glyph, LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM)
