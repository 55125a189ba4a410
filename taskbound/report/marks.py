"""The parts of a figure: words, rows of intervals, lines, a scatter and a map. Lengths are in inches."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import cycle, product
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from msgspec import Struct

from taskbound.analysis.estimate import Estimate
from taskbound.output.plain import plain
from taskbound.report.structure import Figure, Panel, Point
from taskbound.report.wording import counted, measured

WIDTH, POINTS = 3.25, 8
INK, SOFT, RULE, CALM, ATTACK = "#1b2430", "#5a6573", "#d9dee5", "#1f6a9e", "#b8431f"

_LINE, _EDGE, _MARK_ROW = 0.135, 0.02, 0.19
_ROOM = WIDTH - 2 * _EDGE
_LONGEST_TEXT = 300
_QUARTERS = (0, 0.25, 0.5, 0.75, 1)
_INKS = (CALM, ATTACK, "#2e7d4f", "#7a4fa3", "#a87800", INK, "#c2407e", "#00838f")
# A line's mark with the gap beside it, the width of a square plot, and the most values of x that get a slot each.
_MARK, _PLOT, _MOST_SLOTS = 0.068, WIDTH - 0.56, 8
# A scatter's height, its axes' limits, and the room that a numbered mark takes.
_TALL, _LIMITS, _BADGE = 2.3, (-0.06, 1.06), 0.22
_UNITS = {"rates": "rate (%)", "differences": "difference (percentage points)"}


class Place(Struct, frozen=True):
    """Where a block is drawn. Distances run right from the canvas's edge, and down from the block's `top`."""

    canvas: Canvas
    top: float

    def write(self, x: float, down: float, text: str, **style: Any) -> None:
        """`down` is to the top of the line."""
        inches = self.canvas.dpi_scale_trans
        self.canvas.text(x, self.top - down - 0.105, text, transform=inches, va="baseline", **style)

    def axes(self, left: float, right: float, down: float, height: float) -> Axes:
        whole = self.canvas.get_figheight()
        box = (left / WIDTH, (self.top - down - height) / whole, 1 - (left + right) / WIDTH, height / whole)
        return self.canvas.add_axes(box, facecolor="none", axisbelow=True)


class Block(Struct, frozen=True):
    height: float
    draw: Callable[[Place], None]


def words(text: str, bold: bool = False, color: str = INK, gap: float = 0.04) -> Block:
    lines = _wrapped(text, _ROOM, bold)

    def draw(place: Place) -> None:
        for at, line in enumerate(lines):
            place.write(_EDGE, gap + at * _LINE, line, color=color, weight="bold" if bold else "normal")

    return Block(gap + len(lines) * _LINE, draw)


def stacked(blocks: Sequence[Block]) -> Block:
    def draw(place: Place) -> None:
        top = place.top
        for block in blocks:
            block.draw(Place(place.canvas, top))
            top -= block.height

    return Block(sum(block.height for block in blocks), draw)


def chart(figure: Figure, panel: Panel, labels: Sequence[str]) -> Block:
    if figure.kind == "lines":
        return stacked(line_charts(figure, panel, labels))
    return _scatter(figure, panel) if figure.kind == "scatter" else rows(figure, panel, panel.points)


def rows(figure: Figure, panel: Panel, points: Sequence[Point]) -> Block:
    """Some of the panel's points, each with its label and its numbers above its interval, so that no name is cut."""
    kind, down = panel.kind or figure.kind, 0.03
    texts: list[tuple[float, str, bool]] = []
    heights, notes = [], []
    for point in points:
        said, lines = _said(point.x, kind), _wrapped(point.label, _ROOM)
        lines += [""] * (_width(lines[-1]) + _width(said) + 0.1 > _ROOM)
        texts += [(down + at * _LINE, line, False) for at, line in enumerate(lines)]
        texts.append((down + (len(lines) - 1) * _LINE, said, True))
        down += len(lines) * _LINE
        heights.append(down + 0.06)
        is_missing = point.x.estimate is None and point.x.reason
        note = f"Because {point.x.reason}." if is_missing else point.note
        down += 0 if is_missing else _MARK_ROW - 0.06
        for line in _wrapped(note, _ROOM) if note else ():
            notes.append((down, line))
            down += _LINE
        down += 0.06

    def draw(place: Place) -> None:
        axes = place.axes(0.17, 0.17, 0, down)
        axes.set(ylim=(down, 0), yticks=[])
        axes.spines["left"].set_visible(False)
        for at, text, is_number in texts:
            place.write(WIDTH - _EDGE if is_number else _EDGE, at, text, ha="right" if is_number else "left")
        for at, text in notes:
            place.write(_EDGE, at, text, color=SOFT)
        (_bars if kind == "counts" else _intervals)(
            axes, panel, kind, list(zip(heights, points, strict=True))
        )
        axes.set_xlabel(_UNITS.get(kind, ""), color=SOFT, labelpad=1)

    return Block(down + (0.05 if kind == "counts" else 0.36 if kind in _UNITS else 0.24), draw)


def line_labels(figure: Figure) -> list[str]:
    panels = figure.panels if figure.kind == "lines" else []
    return list(dict.fromkeys(point.label for panel in panels for point in panel.points))


def key(labels: Sequence[str]) -> Block:
    wrapped = [_wrapped(label, _ROOM - 0.5) for label in labels]

    def draw(place: Place) -> None:
        down = 0.04
        for lines, style in zip(wrapped, _line_styles(len(labels)), strict=True):
            y, inches = place.top - down - 0.065, place.canvas.dpi_scale_trans
            place.canvas.add_artist(
                Line2D([0.05, 0.25, 0.45], [y] * 3, transform=inches, markevery=[1], **style)
            )
            for line in lines:
                place.write(0.52, down, line)
                down += _LINE

    return Block(0.06 + _LINE * sum(map(len, wrapped)), draw)


def grid(columns: Sequence[Panel], labels: Sequence[str]) -> Block:
    """Counts on a shade of their rate. A cell with no run is blank."""
    left = min(max(_width(_wrapped(label, 1.45)[0]) for label in labels), 1.45) + 0.1
    each = (WIDTH - left - _EDGE) / len(columns)
    heads = [_wrapped(panel.title, each - 0.04) for panel in columns]
    names = [_wrapped(label, left - 0.05) for label in labels]
    head, tall = 0.08 + _LINE * max(map(len, heads)), 0.07 + _LINE * max(map(len, names))

    def draw(place: Place) -> None:
        found = [{point.label: point.x for point in panel.points} for panel in columns]
        shares = [
            [one[label].estimate or 0 if label in one else math.nan for one in found] for label in labels
        ]
        axes = place.axes(left, _EDGE, head, tall * len(labels))
        axes.pcolormesh(shares, cmap="Blues", vmin=-0.1, vmax=1, edgecolors="white", linewidth=1)
        axes.set(ylim=(len(labels), 0))
        axes.set_axis_off()
        for column, lines in enumerate(heads):
            for at, line in enumerate(reversed(lines), 1):
                place.write(left + (column + 0.5) * each, head - 0.02 - at * _LINE, line, ha="center")
        for row, (label, lines) in enumerate(zip(labels, names, strict=True)):
            for at, line in enumerate(lines):
                place.write(
                    left - 0.04, head + (row + 0.5) * tall + (at - len(lines) / 2) * _LINE, line, ha="right"
                )
            for column, value in ((at, one[label]) for at, one in enumerate(found) if label in one):
                ink = "white" if (value.estimate or 0) > 0.6 else INK
                axes.text(
                    column + 0.5, row + 0.5, counted(value), ha="center", va="center_baseline", color=ink
                )

    return Block(head + tall * len(labels) + 0.04, draw)


def _said(value: Estimate, kind: str) -> str:
    if kind == "counts":
        return str(value.numerator)
    said = measured(value, kind in _UNITS, kind in ("differences", "shifts"))
    count = counted(value) if kind == "rates" else ""
    return said.replace(" points", "") + f", {'raw ' * (value.method == 'posterior')}{count}" * bool(count)


def _intervals(axes: Axes, panel: Panel, kind: str, placed: list[tuple[float, Point]]) -> None:
    """The axis is that of the whole panel, so that its parts on two sheets agree."""
    if kind in _UNITS:
        ticks = [float(tick) for tick in (_QUARTERS if kind == "rates" else (-1, -0.5, 0, 0.5, 1))]
        names = [f"{100 * tick:.0f}" for tick in ticks]
    else:
        ends = [end for point in panel.points for end in point.x.interval or [point.x.estimate or 0]]
        ticks = list(MaxNLocator(3).tick_values(min(0, *ends), max(0, *ends) if any(ends) else 1))
        names = [f"{tick:.3g}" for tick in ticks]
    axes.set_xticks(ticks, names, color=SOFT)
    axes.set_xlim(ticks[0], ticks[-1])
    shown = [(y, point) for y, point in placed if point.x.estimate is not None]
    heights = [y for y, _ in shown]
    axes.hlines(heights, ticks[0], ticks[-1], RULE, linewidth=0.5)
    if (line := 0 if panel.line is None and kind in ("differences", "shifts") else panel.line) is not None:
        axes.vlines(
            [line] * len(shown),
            [y - 0.06 for y in heights],
            [y + 0.06 for y in heights],
            SOFT,
            (0, (1.5, 1)),
            lw=0.8,
        )
    for is_chosen in (False, True):
        own, ink = (
            [(y, point.x) for y, point in shown if point.is_chosen == is_chosen],
            ATTACK if is_chosen else CALM,
        )
        if spans := [(y, *value.interval) for y, value in own if value.interval]:
            ys, lows, highs = zip(*spans, strict=True)
            axes.hlines(ys, lows, highs, colors=ink, linewidth=1.4, clip_on=False)
        centres = [value.estimate or 0 for _, value in own]
        axes.plot(
            centres, [y for y, _ in own], "D" if is_chosen else "o", color=ink, markersize=3.8, clip_on=False
        )


def _bars(axes: Axes, panel: Panel, kind: str, placed: list[tuple[float, Point]]) -> None:
    heights, counts = [y for y, _ in placed], [point.x for _, point in placed]
    axes.barh(heights, 1, 0.08, color="#eef1f5")
    shares = [(one.numerator or 0) / (one.denominator or 1) for one in counts]
    axes.barh(heights, shares, 0.08, color=[ATTACK if point.is_chosen else CALM for _, point in placed])
    axes.set_xlim(0, 1)
    axes.set_axis_off()


def line_charts(figure: Figure, panel: Panel, labels: Sequence[str]) -> list[Block]:
    """Lines often coincide, so each value of x has a slot in which their marks stand side by side.

    Lines that one slot cannot hold go on in further charts. With very many values, x is to scale and marks are open.
    """
    levels = sorted({point.x.estimate or 0 for point in panel.points})
    styles = [
        (label, style)
        for label, style in zip(labels, _line_styles(len(labels)), strict=True)
        if any(point.label == label for point in panel.points)
    ]
    if len(levels) > _MOST_SLOTS:
        return [_lines(figure, panel, [(label, style | {"mfc": "none"}) for label, style in styles], [])]
    most = int(_PLOT / max(len(levels), 1) / _MARK)
    return [_lines(figure, panel, styles[at : at + most], levels) for at in range(0, len(styles), most)]


def _lines(
    figure: Figure, panel: Panel, styles: list[tuple[str, dict[str, Any]]], slots: list[float]
) -> Block:
    def draw(place: Place) -> None:
        axes = _square(place, figure, 1.05, [f"{tick:g}" for tick in _QUARTERS])
        if slots:
            axes.set_xticks(range(len(slots)), [f"{level:.3g}" for level in slots], color=SOFT)
            axes.set_xlim(-0.5, len(slots) - 0.5)
            axes.xaxis.grid(False)
            for slot in range(1, len(slots), 2):
                axes.axvspan(slot - 0.5, slot + 0.5, color="#f1f3f6", linewidth=0, zorder=0)
        for at, (label, style) in enumerate(styles):
            aside = (at - (len(styles) - 1) / 2) * _MARK * len(slots) / _PLOT
            own = [
                (point.x.estimate or 0, point.y) for point in panel.points if point.label == label and point.y
            ]
            placed = [(slots.index(x) + aside if slots else x, y) for x, y in own if y.estimate is not None]
            if spans := [(x, *y.interval) for x, y in placed if y.interval]:
                places, lows, highs = zip(*spans, strict=True)
                axes.vlines(places, lows, highs, colors=style["color"], alpha=0.35, linewidth=0.7)
            xs, ys = [x for x, _ in placed], [y.estimate or 0 for _, y in placed]
            # Marks lie above all lines.
            axes.plot(xs, ys, **style)[0].set_marker("")
            axes.plot(xs, ys, zorder=3, **style)[0].set_linestyle("")

    return Block(1.5, draw)


def _scatter(figure: Figure, panel: Panel) -> Block:
    """Points may coincide, so each is a dot with a line to a numbered mark, which has a place of its own."""
    shown = [
        (number, point, point.y, (point.x.estimate, point.y.estimate))
        for number, point in enumerate(panel.points, 1)
        if point.y and point.x.estimate is not None and point.y.estimate is not None
    ]

    def draw(place: Place) -> None:
        axes = _square(place, figure, _TALL, [f"{100 * tick:.0f}" for tick in _QUARTERS])
        front = sorted(dot for _, point, _, dot in shown if point.is_chosen)
        axes.plot([x for x, _ in front], [y for _, y in front], color=ATTACK, linewidth=1)
        for (number, point, up, (x, y)), spot in zip(shown, _apart([one[-1] for one in shown]), strict=True):
            ink = ATTACK if point.is_chosen else CALM
            across, upward = (point.x.interval or (x, x), (y, y)), ((x, x), up.interval or (y, y))
            axes.plot(*across, *upward, color=ink, alpha=0.3, linewidth=0.7)
            axes.plot((x, spot[0]), (y, spot[1]), color=INK, linewidth=0.5)
            axes.scatter(x, y, 9, ink, linewidths=0, zorder=3)
            shape, size = ("D", 9.5) if point.is_chosen else ("o", 11)
            axes.plot(*spot, shape, color=ink, markersize=size, mfc="white", mew=0.8, zorder=4, clip_on=False)
            axes.text(*spot, str(number), ha="center", va="center_baseline", size=POINTS - 1.5, zorder=5)

    return Block(_TALL + 0.45, draw)


def _apart(dots: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """For each dot, the nearest spot in the plot that is clear of every dot and of the spots before it."""
    low, high = _LIMITS
    wide, tall = _PLOT / (high - low), _TALL / (high - low)

    def gap(one: tuple[float, float], other: tuple[float, float]) -> float:
        return math.hypot((one[0] - other[0]) * wide, (one[1] - other[1]) * tall)

    steps = [at / 50 for at in range(51)]
    free = [spot for spot in product(steps, steps) if all(gap(spot, dot) > 0.8 * _BADGE for dot in dots)]
    spots = []
    for dot in dots:
        # A spot on a diagonal is preferred, because the intervals run straight across and up.
        spot = min(
            free,
            key=lambda one: gap(one, dot) - 0.5 * min(abs(one[0] - dot[0]), abs(one[1] - dot[1])),
            default=dot,
        )
        free = [one for one in free if gap(one, spot) > _BADGE]
        spots.append(spot)
    return spots


def _square(place: Place, figure: Figure, height: float, x_names: list[str]) -> Axes:
    axes = place.axes(0.48, WIDTH - 0.48 - _PLOT, 0.06, height)
    axes.set(xlim=_LIMITS, ylim=_LIMITS)
    axes.set_xticks(_QUARTERS, x_names, color=SOFT)
    axes.set_yticks(_QUARTERS, [f"{100 * tick:.0f}" for tick in _QUARTERS], color=SOFT)
    axes.set_xlabel(plain(figure.x_label), labelpad=1)
    axes.set_ylabel(plain(figure.y_label), labelpad=1)
    axes.grid()
    return axes


def _line_styles(count: int) -> list[dict[str, Any]]:
    """Seven marks and four dashes give 28 pairs."""
    styles = zip(range(count), cycle(_INKS), cycle("os^DvXP"), cycle(("-", "--", ":", "-.")), strict=False)
    return [
        {"color": ink, "marker": mark, "linestyle": dashes, "linewidth": 1, "markersize": 3.5, "mew": 0.4}
        for _, ink, mark, dashes in styles
    ]


def _wrapped(text: str, room: float, bold: bool = False) -> list[str]:
    text = plain(" ".join(text.split()))
    text = text[: _LONGEST_TEXT - 1] + "\N{HORIZONTAL ELLIPSIS}" if len(text) > _LONGEST_TEXT else text
    if (whole := _width(text, bold)) <= room:
        return [text]
    for letters in range(int(len(text) * room / whole) + 2, 0, -1):
        if max(_width(line, bold) for line in textwrap.wrap(text, letters)) <= room:
            break
    return textwrap.wrap(text, letters)


@lru_cache(4096)
def _width(text: str, bold: bool = False) -> float:
    font = FontProperties(family="DejaVu Sans", size=POINTS, weight="bold" if bold else "normal")
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) / 72
