"""A canvas as SVG, PNG and PDF."""

import io
from collections import defaultdict
from html import escape

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from pancasila.analysis.report.canvas import Canvas
from pancasila.analysis.report.typesetting import ascii_font, outline

_DPI = 200
_STYLE = {"text.hinting": "no_hinting", "pdf.fonttype": 42}  # journals refuse Type 3
_ANCHORS = {"start": 0.0, "middle": 0.5, "end": 1.0}


def to_svg(canvas: Canvas) -> str:
    """The browser sets the text, so it can be searched, in any script."""
    parts = [f'<svg viewBox="0 0 {canvas.width:g} {canvas.height:.1f}">']
    for pen, shapes in sorted(canvas.shapes.items(), key=lambda each: each[0].layer):
        outlines = (" ".join(f"{x:.1f},{y:.1f}" for x, y in shape) for shape in shapes)
        if pen.width:
            look = f"fill:none;stroke:{pen.colour};stroke-width:{pen.width:g}"
            parts.append(f'<path style="{look}" d="M{"M".join(outlines)}"/>')
        else:
            parts += [f'<polygon style="fill:{pen.colour}" points="{each}"/>' for each in outlines]
    for text, x, baseline, colour, size, anchor in canvas.texts:
        look = f"font-size:{size:g}px;fill:{colour};text-anchor:{anchor}"
        parts.append(f'<text x="{x:.1f}" y="{baseline:.1f}" style="{look}">{escape(text)}</text>')
    return "".join([*parts, "</svg>"])


def to_files(canvas: Canvas, fonts: list[str]) -> dict[str, bytes]:
    """The PNG and the PDF, by extension."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with style.context(["default", _STYLE, {"font.family": fonts}]):
        figure = Figure((canvas.width / 72, canvas.height / 72), _DPI)
        figure.add_artist(_Painter(canvas))
        (pixels := FigureCanvasAgg(figure)).draw()
        opaque = Image.fromarray(np.asarray(pixels.buffer_rgba())).convert("RGB")
        opaque.save(png, "png", dpi=(_DPI, _DPI), compress_level=1)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


class _Painter(Artist):
    """Draws a canvas straight onto the renderer, which is far quicker than axes and artists."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas

    def draw(self, renderer: RendererBase) -> None:
        canvas, scale = self._canvas, np.asarray(renderer.points_to_pixels(1.0)).item()
        upright = Affine2D().translate(0, -canvas.height).scale(scale, -scale)
        brush = renderer.new_gc()
        brush.set_snap(False)
        for pen, shapes in sorted(canvas.shapes.items(), key=lambda each: each[0].layer):
            corners = [point for shape in shapes for point in shape]
            moves = [Path.LINETO if n else Path.MOVETO for own in shapes for n in range(len(own))]
            brush.set_foreground(pen.colour)
            brush.set_linewidth(pen.width)
            fill = None if pen.width else to_rgba(pen.colour)
            renderer.draw_path(brush, Path(corners, moves), upright, fill)
        outlined = defaultdict(list)
        for text, x, baseline, colour, size, anchor in canvas.texts:
            left = x - _ANCHORS[anchor] * canvas.measure(text, size)
            if text.isascii() and isinstance(renderer, RendererAgg):
                points, codes = outline(text)
                outlined[colour].append((points * (size, -size) + (left, baseline), codes))
                continue
            brush.set_foreground(colour)
            y = baseline if renderer.flipy() else canvas.height - baseline
            font = FontProperties(fname=ascii_font() if text.isascii() else None, size=size)
            renderer.draw_text(brush, left * scale, y * scale, text, font, 0)
        brush.set_linewidth(0)
        for colour, own in outlined.items():  # one path is far quicker than a bitmap a letter
            points, codes = map(np.concatenate, zip(*own, strict=True))
            renderer.draw_path(brush, Path(points, codes), upright, to_rgba(colour))
        brush.restore()
