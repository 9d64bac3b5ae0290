"""The self-contained HTML report. It has no scripts, and loads nothing."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import pairwise

from rolecast.data.sentence import Annotation, Role
from rolecast.evaluation.charts import (
    Point,
    escape_text,
    render_confusion_matrix,
    render_line_chart,
)
from rolecast.evaluation.diagnostics import Diagnostics, Estimate
from rolecast.evaluation.error_analysis import LabelingError
from rolecast.evaluation.metrics import Report

MAX_ERRORS = 500

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rolecast evaluation</title>
<style>
{style}</style>
<h1>Evaluation</h1>
{body}
</html>
"""


def render_report(report: Report, diagnostics: Diagnostics) -> str:
    """Render scores, advice, charts and errors as one page.

    Args:
        report: The scores.
        diagnostics: The analysis of the same predictions.

    Returns:
        An HTML document, which shows at most `MAX_ERRORS` errors.
    """
    parts = [
        f'<p class="muted">{escape_text(diagnostics.method)} Margins are 95% intervals.</p>',
        _render_scores(report, diagnostics),
        _render_list("What to do next", "ol", diagnostics.advice),
        _render_list("What the scores cannot show", "ul", diagnostics.notes),
        '<div class="charts">',
        *_iter_charts(diagnostics),
        "</div>",
        _render_breakdown(diagnostics),
        _render_errors(diagnostics.errors),
        f"<footer>{escape_text(report.signature)}</footer>",
    ]
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    return _PAGE.format(style=style, body="\n".join(parts))


def _render_scores(report: Report, diagnostics: Diagnostics) -> str:
    margins = diagnostics.margins
    scores = {
        "Role F1": f"{report.f1:.0f} <small>± {margins['f1']:.0f}</small>",
        "Role precision": f"{report.precision:.0f} <small>± {margins['precision']:.0f}</small>",
        "Role recall": f"{report.recall:.0f} <small>± {margins['recall']:.0f}</small>",
        "Frame accuracy": f"{report.frame_accuracy:.0f}% <small>of {report.annotations:,}</small>",
        "Errors": f'<a href="#errors">{len(diagnostics.errors):,}</a>',
    }
    items = (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in scores.items())
    return f'<dl class="scores">{"".join(items)}</dl>'


def _render_list(title: str, tag: str, texts: Sequence[str]) -> str:
    items = "".join(f"<li>{escape_text(text)}</li>" for text in texts)
    return f"<h2>{title}</h2><{tag}>{items}</{tag}>" if texts else ""


def _render_section(title: str, caption: str, content: str) -> str:
    return f'<section><h2>{title}</h2><p class="muted">{caption}</p>{content}</section>'


def _iter_charts(diagnostics: Diagnostics) -> Iterator[str]:
    if curve := diagnostics.learning_curve:
        points = [Point(count, scores.f1, scores.margin) for count, scores in curve.items()]
        chart = render_line_chart({"Role F1": points}, "Training sentences")
        yield _render_section("Learning curve", "Every point scores the same sentences.", chart)
    if thresholds := diagnostics.threshold_curve.items():
        chart = render_line_chart(
            {
                "Precision": [Point(value, scores.precision) for value, scores in thresholds],
                "Recall": [Point(value, scores.recall) for value, scores in thresholds],
            },
            "Minimum confidence",
        )
        caption = "The role scores of <code>label --min-confidence</code>."
        yield _render_section("Precision and recall", caption, chart)
    for title, caption, confusions in (
        (
            "Frame confusions",
            "Missed targets are in the last column, false ones in the last row.",
            diagnostics.frame_confusions,
        ),
        (
            "Role confusions",
            "For targets with the correct frame. The diagonal includes inexact spans.",
            diagnostics.role_confusions,
        ),
    ):
        if confusions:
            yield _render_section(title, caption, render_confusion_matrix(confusions, title))


def _render_breakdown(diagnostics: Diagnostics) -> str:
    titles = ("Frame and role", "Gold", "Precision", "Recall", "F1", "Margin")
    header = "".join(f'<th scope="col">{title}</th>' for title in titles)
    groups = []
    for frame, estimate in diagnostics.frames.items():
        rows = [_render_row("role", *role) for role in diagnostics.roles[frame].items()]
        groups.append(f"<tbody>{_render_row('frame', frame, estimate)}{''.join(rows)}</tbody>")
    table = f"<table><thead><tr>{header}</tr></thead>{''.join(groups)}</table>"
    caption = "Gold is the number of fillers. Those of a missed target count as missed."
    return _render_section("Scores by frame and role", caption, table)


def _render_row(style: str, name: str, estimate: Estimate) -> str:
    cells = "".join(f"<td>{cell}</td>" for cell in estimate.format_cells())
    return f'<tr class="{style}"><th scope="row">{escape_text(name)}</th>{cells}</tr>'


def _render_errors(errors: Sequence[LabelingError]) -> str:
    caption = (
        '<mark class="missed">Gold labels that were not predicted</mark>, '
        '<mark class="false">predictions that are not in gold</mark> and <mark>matches</mark>.'
    )
    if len(errors) > MAX_ERRORS:
        caption += f" These are the first {MAX_ERRORS} of {len(errors):,}. --json lists all."
    articles = "\n".join(map(_render_error, errors[:MAX_ERRORS]))
    section = _render_section("Errors", caption if errors else "There are none.", articles)
    return f'<div id="errors">{section}</div>'


def _render_error(error: LabelingError) -> str:
    details = [f"sentence {error.sentence.id}"] if error.sentence.id else []
    if error.predicted and error.predicted.confidence is not None:
        details.append(f"confidence {error.predicted.confidence:.2f}")
    suspect = '<span class="suspect">Possibly mislabeled.</span> ' if error.is_suspect else ""
    parts = [
        f"<h3>{suspect}{escape_text(error.description)} "
        f'<span class="muted">{escape_text(", ".join(details))}</span></h3>'
    ]
    for title, annotation, incorrect_roles, style in (
        ("Gold", error.gold, [role.gold for role in error.role_errors], "missed"),
        ("Predicted", error.predicted, [role.predicted for role in error.role_errors], "false"),
    ):
        if annotation:
            content = _highlight_spans(error.sentence.text, annotation, incorrect_roles, style)
            parts.append(f'<span class="muted">{title}</span><p dir="auto">{content}</p>')
    return f"<article>{''.join(parts)}</article>"


def _highlight_spans(
    text: str, annotation: Annotation, incorrect_roles: Sequence[Role | None], style: str
) -> str:
    """Give `style` to `incorrect_roles` or, if there are none, to the whole annotation."""
    spans = [(span, f"★{annotation.frame}", not incorrect_roles) for span in annotation.target]
    for role in annotation.overt_roles:
        is_incorrect = not incorrect_roles or role in incorrect_roles
        spans += [(span, role.name, is_incorrect) for span in role.spans]
    parts = []
    for start, end in pairwise(sorted({0, len(text)}.union(*(span for span, _, _ in spans)))):
        covering = [entry for entry in spans if entry[0][0] <= start < entry[0][1]]
        content = escape_text(text[start:end])
        if covering:
            classes = [style] if any(is_incorrect for _, _, is_incorrect in covering) else []
            classes += ["target"] if covering[0][0] in annotation.target else []
            labels = (label for span, label, _ in covering if span[1] == end)
            content += "".join(f"<small>{escape_text(label)}</small>" for label in labels)
            content = f'<mark class="{" ".join(classes)}">{content}</mark>'
        parts.append(content)
    return "".join(parts)
