"""The text that `rolecast evaluate` prints."""

import textwrap
from typing import TYPE_CHECKING

from rolecast.data.rendering import render_annotation, replace_unprintable

if TYPE_CHECKING:
    from rolecast.evaluation import Report, Scores
    from rolecast.evaluation.diagnostics import Diagnostics

_ROLE_METRICS = {
    "frame_accuracy": "Frame accuracy",
    "precision": "Role precision",
    "recall": "Role recall",
    "f1": "Role F1",
    "exact_match": "Exact match",
}
_TARGET_METRICS = {"precision": "Target precision", "recall": "Target recall", "f1": "Target F1"}
_MIN_PRINTED_P_VALUE = 0.0001
_COLUMN_WIDTH = 11
_LINE_WIDTH = 100
_MAX_FRAMES, _MAX_ERRORS = 10, 5


def print_report(report: "Report", *, with_details: bool) -> None:
    """Print the scores and, if the report has diagnostics, its errors and advice.

    Args:
        report: The result of `evaluate`.
        with_details: Whether to print every frame, role and error.
    """
    diagnostics = report.diagnostics
    if diagnostics:
        print(_wrap_text(f"{diagnostics.method} Margins are 95% intervals."), end="\n\n")
    _print_table(_build_summary_rows(report))
    if diagnostics:
        _print_estimates(diagnostics, None if with_details else _MAX_FRAMES)
        _print_errors(diagnostics, None if with_details else _MAX_ERRORS)
    elif with_details:
        _print_table(_build_breakdown_rows("Frame", report.by_frame))
        _print_table(_build_breakdown_rows("Role", report.by_role))
    print(f"{report.annotations:,} gold annotations. Signature: {report.signature}")
    if diagnostics:
        _print_list("What the scores cannot show", diagnostics.notes)
        _print_list("What to do next", diagnostics.advice)


def _print_estimates(diagnostics: "Diagnostics", max_frames: int | None) -> None:
    rows = [["Frame and role", "Gold", "Precision", "Recall", "F1", "Margin"]]
    frames = list(diagnostics.frames)[:max_frames]
    for frame in frames:
        rows.append([frame, *diagnostics.frames[frame].format_cells()])
        roles = diagnostics.roles[frame].items()
        rows += [[f"  {role}", *estimate.format_cells()] for role, estimate in roles]
    _print_table(rows)
    if omitted_count := len(diagnostics.frames) - len(frames):
        print(f"--details adds the rarer frames ({omitted_count:,}).\n")


def _print_errors(diagnostics: "Diagnostics", max_errors: int | None) -> None:
    errors = diagnostics.errors[:max_errors]
    for error in errors:
        location = f"Sentence {error.sentence.id}: " if error.sentence.id else ""
        suspect = "Possibly mislabeled. " if error.is_suspect else ""
        print(replace_unprintable(location + suspect + error.description))
        for title, annotation in (("Gold", error.gold), ("Predicted", error.predicted)):
            if annotation:
                print(f"  {title:<11}{render_annotation(error.sentence, annotation)}")
        print()
    if omitted_count := len(diagnostics.errors) - len(errors):
        print(f"--details or --html adds the other errors ({omitted_count:,}).\n")


def _print_list(title: str, texts: list[str]) -> None:
    if texts:
        print(f"\n{title}", *(_wrap_text(text, "- ") for text in texts), sep="\n")


def _wrap_text(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        replace_unprintable(text),
        _LINE_WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )


def _build_summary_rows(report: "Report") -> list[list[str]]:
    systems = [report, report.other] if report.other else [report]
    p_values = report.p_values or {}
    rows = [["", "Predicted", "Other", "p"]] if report.other else []
    for name, title in _ROLE_METRICS.items():
        rows.append([title, *(_format_metric(system, name) for system in systems)])
        if report.diagnostics and not report.other and name in report.diagnostics.margins:
            rows[-1].append(f"± {report.diagnostics.margins[name]:.1f}")
        if name in p_values:
            rows[-1].append(f"{max(p_values[name], _MIN_PRINTED_P_VALUE):.4f}")
    if report.targets:
        for name, title in _TARGET_METRICS.items():
            rows.append([title, *(_format_metric(system.targets, name) for system in systems)])
        with_frames = (_format_metric(system.targets_with_frames, "f1") for system in systems)
        rows.append(["Target F1 with frame", *with_frames])
    errors = [system.calibration_error for system in systems]
    if any(error is not None for error in errors):
        cells = ("-" if error is None else f"{error:.3f}" for error in errors)
        rows.append(["Calibration error", *cells])
    return rows


def _build_breakdown_rows(title: str, scores_by_name: "dict[str, Scores]") -> list[list[str]]:
    rows = [[title, "Precision", "Recall", "F1", "Gold"]]
    for name, scores in scores_by_name.items():
        cells = (_format_metric(scores, metric) for metric in ("precision", "recall", "f1"))
        rows.append([name, *cells, f"{scores.gold:g}"])
    return rows


def _format_metric(scores: "Report | Scores | None", name: str) -> str:
    return f"{getattr(scores, name):.2f}" if scores else "-"


def _print_table(rows: list[list[str]]) -> None:
    rows = [list(map(replace_unprintable, row)) for row in rows]
    title_width = max(len(row[0]) for row in rows)
    for title, *cells in rows:
        print(title.ljust(title_width) + "".join(cell.rjust(_COLUMN_WIDTH) for cell in cells))
    print()
