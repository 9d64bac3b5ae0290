"""Line charts and confusion matrices as inline SVG. Their colors come from the page's CSS."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from rolecast.data.rendering import replace_unprintable
from rolecast.evaluation.error_analysis import Confusions

_WIDTH, _HEIGHT = 480, 270
_LEFT, _RIGHT, _TOP, _BOTTOM = 36, 464, 30, 226
_LEGEND_SPACING = 110
_MAX_MATRIX_NAMES, _MAX_NAME_LENGTH = 12, 22
_CELL_SIZE, _CHARACTER_WIDTH, _AXIS_TITLE_SIZE = 30, 7, 32
_NONE_LABEL, _OTHERS_LABEL = "(none)", "(others)"


class Point(NamedTuple):
    """A point of a line chart.

    Attributes:
        x: The horizontal value, which is at least 0.
        y: A percentage.
        margin: The half-height of its error bar.
    """

    x: float
    y: float
    margin: float = 0


def escape_text(text: str) -> str:
    """Make any text safe as the content or an attribute of an HTML or SVG element.

    Args:
        text: The text.

    Returns:
        The escaped text, with spaces for unprintable characters.
    """
    return escape(replace_unprintable(text))


def render_line_chart(series: dict[str, Sequence[Point]], x_title: str) -> str:
    """Draw percentages against a value.

    Args:
        series: The points of each line in ascending order of `x`, by the line's name.
        x_title: The title of the horizontal axis, which has a tick for each value of `x`.

    Returns:
        An `svg` element.
    """
    ticks = sorted({point.x for points in series.values() for point in points})

    def scale_x(value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * value / (ticks[-1] or 1), 1)

    def scale_y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(max(value, 0), 100) / 100, 1)

    parts = [_render_text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, x_title)]
    for value in range(0, 101, 20):
        parts.append(f'<path class="grid" d="M{_LEFT} {scale_y(value)}H{_RIGHT}"/>')
        parts.append(_render_text(_LEFT - 8, scale_y(value), str(value), "end"))
    parts += [_render_text(scale_x(tick), _BOTTOM + 14, f"{tick:,g}") for tick in ticks]
    for index, (name, points) in enumerate(series.items()):
        legend_x = _LEFT + index * _LEGEND_SPACING
        coordinates = " ".join(f"{scale_x(x)},{scale_y(y)}" for x, y, _ in points)
        parts.append(f'<g class="series-{index}"><path d="M{legend_x} 10h22"/>')
        parts.append(f'<polyline points="{coordinates}"/>')
        for x, y, margin in points:
            tooltip = f"{name}: {y:.1f}"
            if margin:
                tooltip += f" ± {margin:.1f}"
                bar = f"M{scale_x(x)} {scale_y(y - margin)}V{scale_y(y + margin)}"
                parts.append(f'<path class="margin" d="{bar}"/>')
            parts.append(
                f'<circle cx="{scale_x(x)}" cy="{scale_y(y)}" r="3.5">'
                f"<title>{escape_text(tooltip)}</title></circle>"
            )
        parts.append("</g>" + _render_text(legend_x + 28, 10, name, "start"))
    return _render_svg(_WIDTH, _HEIGHT, f"{' and '.join(series)} by {x_title.lower()}", parts)


def render_confusion_matrix(confusions: Confusions, title: str) -> str:
    """Draw a confusion matrix, in which all but the 12 most frequent names share one row.

    Args:
        confusions: The cells, of which there is at least one.
        title: The name of the chart for screen readers.

    Returns:
        An `svg` element with a row for each gold name, and a column for each predicted name.
    """
    labels, cells = _merge_rare_names(confusions)
    short_labels = [_truncate(label) for label in labels]
    label_width = _CHARACTER_WIDTH * max(map(len, short_labels))
    left, top = _AXIS_TITLE_SIZE + label_width, _AXIS_TITLE_SIZE + round(0.8 * label_width)
    size = _CELL_SIZE * len(labels)
    parts = [
        _render_text(left + size / 2, 8, "Predicted", style="axis"),
        _render_text(8, top + size / 2, "Gold", angle=-90, style="axis"),
    ]
    for row, label in enumerate(short_labels):
        center = (row + 0.5) * _CELL_SIZE
        parts.append(_render_text(left - 6, top + center, label, "end"))
        parts.append(_render_text(left + center, top - 8, label, "start", angle=-50))
        total = sum(cells[row, column] for column in range(len(labels)))
        for column in range(len(labels)):
            count, x, y = cells[row, column], left + column * _CELL_SIZE, top + row * _CELL_SIZE
            opacity = 0.12 + 0.48 * count / total if count else 0
            style = "correct" if row == column else "incorrect"
            if row == column == _MAX_MATRIX_NAMES:
                style = "mixed"  # the merged names may also be confused with each other
            tooltip = escape_text(f"{labels[row]} predicted as {labels[column]}: {count:,}")
            parts.append(
                f'<rect class="{style}" x="{x}" y="{y}" width="{_CELL_SIZE}" height="{_CELL_SIZE}" '
                f'fill-opacity="{opacity:.2f}"><title>{tooltip}</title></rect>'
            )
            if count:
                text = str(count) if count < 10_000 else f"{count // 1000}k"
                parts.append(_render_text(x + _CELL_SIZE / 2, y + _CELL_SIZE / 2, text))
    return _render_svg(left + size + round(0.4 * label_width), top + size + 2, title, parts)


def _merge_rare_names(confusions: Confusions) -> tuple[list[str], Counter[tuple[int, int]]]:
    """Return the row labels and the counts by row and column index."""
    totals: Counter[str] = Counter()
    for (gold, predicted), count in sorted(confusions.items()):
        totals[gold or predicted] += count
        totals[predicted] += 0
    del totals[""]
    names = [name for name, _ in totals.most_common(_MAX_MATRIX_NAMES)]
    labels = [*names, *([_OTHERS_LABEL] if len(totals) > len(names) else []), _NONE_LABEL]
    indices = {name: index for index, name in enumerate(names)} | {"": len(labels) - 1}
    cells: Counter[tuple[int, int]] = Counter()
    for (gold, predicted), count in confusions.items():
        cells[indices.get(gold, len(names)), indices.get(predicted, len(names))] += count
    return labels, cells


def _truncate(name: str) -> str:
    """Remove the middle of a long name, since related names often differ only at one end."""
    half = _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: half - 1]}…{name[-half:]}"


def _render_text(
    x: float, y: float, text: str, anchor: str = "middle", *, angle: int = 0, style: str = ""
) -> str:
    rotation = f' transform="rotate({angle} {x} {y})"' if angle else ""
    class_name = f' class="{style}"' if style else ""
    position = f'x="{x}" y="{y}" text-anchor="{anchor}"'
    return f"<text {position}{rotation}{class_name}>{escape_text(text)}</text>"


def _render_svg(width: int, height: int, title: str, parts: list[str]) -> str:
    return (
        f'<svg role="img" aria-label="{escape_text(title)}" width="{width}" '
        f'viewBox="0 0 {width} {height}">{"".join(parts)}</svg>'
    )
