"""Figures drawn by matplotlib, one column wide. Shapes and dashes say all that colours do."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from html import escape
from typing import Any

import matplotlib.style
import msgspec
from matplotlib.figure import Figure as Canvas
from msgspec.structs import replace

from taskbound.output.plain import plain
from taskbound.report import marks
from taskbound.report.marks import Block
from taskbound.report.structure import Figure, Panel

FORMATS = ("pdf", "svg", "png")
TALLEST_INCHES = 8

_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 12, 4
_STYLE = {
    "font.size": marks.POINTS,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"],
    "text.parse_math": False,
    "text.color": marks.INK,
    "axes.edgecolor": marks.SOFT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.6,
    "grid.color": marks.RULE,
    "grid.linewidth": 0.5,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
    # Publishers refuse Type 3 fonts. In an SVG, text stays text.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "taskbound",
}
# With no dates, the same report gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "png": {},
}
# matplotlib's settings are global, and the viewer has threads.
_lock = threading.Lock()


def inline_svg(figure: Figure, panel: Panel | None) -> str:
    """One panel for a page, which gives its title. With no panel it is the key to the figure's lines."""
    label = ": ".join(filter(None, (figure.title, panel.title if panel else "key")))
    frame = replace(figure, panels=[], title="", note="")
    svg = _svg(msgspec.json.encode((frame, panel, marks.line_labels(figure))))
    opening = f'<svg class="chart" role="img" aria-label="{escape(plain(label))}" '
    return opening + svg[svg.index("viewBox=") :]


def sheets(figure: Figure, banner: str) -> Iterator[dict[str, bytes]]:
    """The figure in each format, on as many sheets as keep it within a page. Each has the `banner`, if any."""
    with _styled():
        top = [marks.words(banner, bold=True)] if banner else []
        top += [marks.key(marks.line_labels(figure))] if figure.kind == "lines" else []
        pages = [list(top)]
        for group in _groups(figure):
            if len(pages[-1]) > len(top) and sum(one.height for one in pages[-1] + group) > TALLEST_INCHES:
                pages.append(list(top))
            pages[-1] += group
    for blocks in pages:
        with _styled():
            canvas = _stacked(blocks)
            files = {format: _saved(canvas, format) for format in FORMATS}
        yield files


@lru_cache(512)
def _svg(encoded: bytes) -> str:
    figure, panel, labels = msgspec.json.decode(encoded, type=tuple[Figure, Panel | None, list[str]])
    with _styled():
        block = marks.key(labels) if panel is None else marks.chart(figure, panel, labels)
        svg = _saved(_stacked([block]), "svg").decode()
    # A page needs no namespace, and holds many charts, whose groups must not share ids.
    head, _, body = svg[svg.index("<svg") :].partition(">")
    return re.sub(r' xmlns="[^"]*"', "", head) + ">" + re.sub(r'<g id="[^"]*"', "<g", body)


def _groups(figure: Figure) -> Iterator[list[Block]]:
    """Blocks that must stay on one sheet."""
    if figure.kind == "map":
        labels = list(dict.fromkeys(point.label for panel in figure.panels for point in panel.points))
        for panels in _batches(figure.panels, _COLUMNS_AT_ONCE):
            yield from ([marks.grid(panels, rows)] for rows in _batches(labels, 2 * _ROWS_AT_ONCE))
        return
    labels = marks.line_labels(figure)
    for panel in figure.panels:
        heading = [marks.words(panel.title, bold=True)] if panel.title else []
        heading += [marks.words(panel.note, color=marks.SOFT)] if panel.note else []
        if not panel.points:
            yield heading
        elif figure.kind == "lines":
            yield from ([*heading, block] for block in marks.line_charts(figure, panel, labels))
        elif figure.kind == "scatter":
            yield [*heading, marks.chart(figure, panel, labels)]
            for number, point in enumerate(panel.points, 1):
                yield [marks.words(f"{number}{'*' * point.is_chosen}  {point.label}", gap=0)]
        else:
            for points in _batches(panel.points, _ROWS_AT_ONCE):
                yield [*heading, marks.rows(figure, panel, points)]


def _batches(items: Sequence[Any], most: int) -> Iterator[Sequence[Any]]:
    """Of about equal size, so that the last is never a stub."""
    count = -(-len(items) // most)
    return (items[at * len(items) // count : (at + 1) * len(items) // count] for at in range(count))


def _stacked(blocks: Sequence[Block]) -> Canvas:
    whole = marks.stacked(blocks)
    canvas = Canvas(figsize=(marks.WIDTH, top := whole.height + 0.02))
    whole.draw(marks.Place(canvas, top))
    return canvas


def _saved(canvas: Canvas, format: str) -> bytes:
    canvas.savefig(file := io.BytesIO(), format=format, dpi=300, metadata=_METADATA[format])
    return file.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    """Whatever the user's own matplotlibrc says."""
    with _lock, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
