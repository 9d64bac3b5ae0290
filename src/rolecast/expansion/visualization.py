"""Render an alignment as text for a terminal, and as SVG."""

import textwrap
import unicodedata
from collections.abc import Sequence
from html import escape

from rolecast.data.rendering import render_annotation, replace_unprintable
from rolecast.data.sentence import Annotation, Edge, Sentence
from rolecast.expansion.recorded_alignment import AlignedGraph, RecordedAlignment

# Lengths are in pixels.
_CHARACTER_WIDTH = 8.4
_LINE_HEIGHT = 20
_MARGIN = 20
_ARC_LEVEL_HEIGHT = 24
_GRAPH_GAP = 90
_MIN_NODE_WIDTH = 60
_NODE_PADDING = 24
_ASCENT = 16
_DESCENT = 8
_SMALL_FONT_SCALE = 0.8
_MAX_LINE_CHARACTERS = 110
_TEXT_COLOR = "#1f2937"
_ALIGNED_COLOR = "#1d4ed8"
_UNALIGNED_COLOR = "#9ca3af"
_LABEL_COLOR = "#9a3412"
_SMALL_FONT_STYLE = ' font-size="11" stroke="white" stroke-width="5" paint-order="stroke"'
_UP, _DOWN = -1, 1


def render_text(alignment: RecordedAlignment) -> str:
    """Render an alignment for a terminal.

    Args:
        alignment: The alignment.

    Returns:
        Both subgraphs as trees, the terms of the score, and the origin of each role.
    """
    numbered_links = list(enumerate(alignment.links, start=1))
    seed_title, new_title = _format_titles(alignment)
    lines = []
    for title, graph, link_numbers in (
        (seed_title, alignment.seed, {node: number for number, (node, _, _) in numbered_links}),
        (new_title, alignment.new, {image: number for number, (_, image, _) in numbered_links}),
    ):
        lines += [title, f"  {render_annotation(graph.sentence, graph.annotation)}"]
        lines += [*_format_tree(graph, link_numbers), ""]
    lines.append("Score (words with the same number are aligned)")
    lines += [f"  {term}" for term in alignment.format_score_terms()]
    lines += ["", "Roles", *(f"  {origin}" for origin in alignment.format_role_origins())]
    return "\n".join(map(replace_unprintable, lines))


def render_svg(alignments: Sequence[RecordedAlignment], *, include_terms: bool = True) -> str:
    """Render alignments one below the other.

    Args:
        alignments: The alignments.
        include_terms: Whether to list the terms of each score.

    Returns:
        An SVG document.
    """
    canvas = _Canvas()
    for alignment in alignments:
        canvas.draw_alignment(alignment, include_terms)
    width, height = canvas.width + _MARGIN, canvas.y
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" '
        f'font-size="14"><rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join(canvas.paths + canvas.texts)
        + "\n</svg>\n"
    )


def draw_svg(sentence: Sentence, annotation: Annotation) -> str:
    """Render the alignment that an annotation records, without the terms of its score.

    Args:
        sentence: A sentence from the output of `expand`.
        annotation: One of its annotations.

    Returns:
        An SVG document.

    Raises:
        RolecastError: If the annotation records no alignment, or a damaged one.
    """
    return render_svg(
        [RecordedAlignment.from_annotation(sentence, annotation)], include_terms=False
    )


def _format_titles(alignment: RecordedAlignment) -> tuple[str, str]:
    annotation = alignment.new.annotation
    confidence = f", confidence {annotation.confidence:.2f}" if annotation.is_predicted else ""
    return f"Seed {alignment.seed.sentence.id}", f"New {alignment.new.sentence.id}{confidence}"


def _format_tree(graph: AlignedGraph, link_numbers: dict[int, int]) -> list[str]:
    """Traverse edges from the predicate in both directions, expanding each node once."""
    remaining_edges = sorted(graph.edges, key=lambda edge: graph.nodes[edge[1]])
    visited = {0}

    def format_node(node: int) -> str:
        return f"{graph.get_word(node)} ({link_numbers.get(node, '–')})"

    def format_subtree(node: int, indent: str) -> list[str]:
        edges = [edge for edge in remaining_edges if node in edge[:2]]
        for edge in edges:
            remaining_edges.remove(edge)
        lines = []
        for position, (head, dependent, relation) in enumerate(edges, start=1):
            neighbor = dependent if head == node else head
            arrow = f"─{relation}→" if head == node else f"←{relation}─"
            branch, child_indent = ("└", "    ") if position == len(edges) else ("├", "│   ")
            lines.append(f"{indent}{branch}{arrow} {format_node(neighbor)}")
            if neighbor not in visited:
                visited.add(neighbor)
                lines += format_subtree(neighbor, indent + child_indent)
        return lines

    return [f"    {format_node(0)}", *format_subtree(0, "    ")]


class _Canvas:
    """Collects SVG elements from top to bottom. Texts are emitted last, over the paths."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self.texts: list[str] = []
        self.width = 0.0
        self.y = float(_MARGIN)

    def draw_alignment(self, alignment: RecordedAlignment, include_terms: bool) -> None:
        seed, new, shared_edges = alignment.seed, alignment.new, alignment.shared_edges
        seed_title, new_title = _format_titles(alignment)
        self._draw_sentence(seed_title, seed)
        seed_y = self.y + _compute_arc_height(seed)
        new_y = seed_y + _GRAPH_GAP + 2 * _LINE_HEIGHT
        seed_xs = self._draw_graph(seed, seed_y, _UP, {edge for edge, _ in shared_edges})
        new_xs = self._draw_graph(new, new_y, _DOWN, {image for _, image in shared_edges})
        weight_y = seed_y + _LINE_HEIGHT + _ASCENT
        start_y, end_y = weight_y + _DESCENT / 2, new_y - _LINE_HEIGHT - _ASCENT
        for node, image, lex in alignment.links:
            start_x, end_x = seed_xs[node], new_xs[image]
            # The weight sits under its seed word, because links can cross anywhere further down.
            self._draw_text(f"{lex:.2f}", start_x, weight_y, _ALIGNED_COLOR, is_small=True)
            line = f"M{start_x:.0f},{start_y:.0f}L{end_x:.0f},{end_y:.0f}"
            self._draw_path(line, _ALIGNED_COLOR, dashes="4 3")
        self.y = new_y + _compute_arc_height(new)
        self._draw_sentence(new_title, new)
        terms = alignment.format_score_terms() if include_terms else []
        for lines in (terms, alignment.format_role_origins()):
            self.y += _LINE_HEIGHT / 2
            for line in lines:
                self._draw_paragraph(line, _TEXT_COLOR)
        self.y += _LINE_HEIGHT

    def _draw_sentence(self, title: str, graph: AlignedGraph) -> None:
        self._draw_paragraph(title, _LABEL_COLOR)
        self._draw_paragraph(render_annotation(graph.sentence, graph.annotation), _TEXT_COLOR)

    def _draw_graph(
        self, graph: AlignedGraph, y: float, direction: int, aligned_edges: set[Edge]
    ) -> list[float]:
        """Draw a row of words with arcs in `direction`, and return each node's x coordinate."""
        node_xs, x = [0.0] * len(graph.nodes), float(_MARGIN)
        label_y = y - direction * _LINE_HEIGHT
        for node in sorted(range(len(graph.nodes)), key=graph.nodes.__getitem__):
            word, label = graph.get_word(node), graph.get_label(node)
            label_width = _SMALL_FONT_SCALE * _measure_text(label)
            width = max(_measure_text(word), label_width, _MIN_NODE_WIDTH) + _NODE_PADDING
            node_xs[node] = x + width / 2
            x += width
            self._draw_text(word, node_xs[node], y, _TEXT_COLOR)
            self._draw_text(label, node_xs[node], label_y, _LABEL_COLOR, is_small=True)
        self.width = max(self.width, x)
        base_y = y + (_DESCENT if direction == _DOWN else -_ASCENT)
        arrowhead = f"m-4,{direction * 6}l4,{-direction * 6}l4,{direction * 6}"
        for edge, level in zip(graph.edges, _compute_arc_levels(graph), strict=True):
            head, dependent, relation = edge
            start_x, end_x = node_xs[head], node_xs[dependent]
            start_x += 8 if start_x < end_x else -8  # clears the arrowheads that point at the head
            arc_y = base_y + direction * level * _ARC_LEVEL_HEIGHT
            color = _ALIGNED_COLOR if edge in aligned_edges else _UNALIGNED_COLOR
            arc = f"M{start_x:.0f},{base_y:.0f}V{arc_y:.0f}H{end_x:.0f}V{base_y:.0f}"
            self._draw_path(arc + arrowhead, color)
            self._draw_text(relation, (start_x + end_x) / 2, arc_y + 4, color, is_small=True)
        return node_xs

    def _draw_paragraph(self, text: str, color: str) -> None:
        for line in textwrap.wrap(text, _MAX_LINE_CHARACTERS):
            self.y += _LINE_HEIGHT
            self.width = max(self.width, _MARGIN + _measure_text(line))
            self.texts.append(
                f'<text x="{_MARGIN}" y="{self.y:.0f}" fill="{color}">{_escape_text(line)}</text>'
            )

    def _draw_text(
        self, text: str, x: float, y: float, color: str, *, is_small: bool = False
    ) -> None:
        style = _SMALL_FONT_STYLE if is_small else ""
        self.texts.append(
            f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="middle" fill="{color}"{style}>'
            f"{_escape_text(text)}</text>"
        )

    def _draw_path(self, commands: str, color: str, dashes: str = "none") -> None:
        self.paths.append(
            f'<path d="{commands}" fill="none" stroke="{color}" stroke-width="1.5" '
            f'stroke-dasharray="{dashes}"/>'
        )


def _compute_arc_height(graph: AlignedGraph) -> int:
    return _ARC_LEVEL_HEIGHT * (max(_compute_arc_levels(graph), default=0) + 1) + _LINE_HEIGHT


def _compute_arc_levels(graph: AlignedGraph) -> list[int]:
    """Put each arc one level above every shorter arc that it overlaps."""
    extents = [
        sorted((graph.nodes[head][0], graph.nodes[dependent][0]))
        for head, dependent, _ in graph.edges
    ]
    levels = [0] * len(extents)
    for edge in sorted(range(len(extents)), key=lambda edge: extents[edge][1] - extents[edge][0]):
        start, end = extents[edge]
        overlapping_levels = [
            level
            for level, (other_start, other_end) in zip(levels, extents, strict=True)
            if other_start < end and start < other_end
        ]
        levels[edge] = 1 + max(overlapping_levels, default=0)
    return levels


def _measure_text(text: str) -> float:
    cells = (2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
    return _CHARACTER_WIDTH * sum(cells)


def _escape_text(text: str) -> str:
    return escape(replace_unprintable(text))
