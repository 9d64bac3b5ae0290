"""Commands that score predictions and run benchmarks."""

import json
from typing import Annotated

from typer import Argument, Option

import rolecast
from rolecast.cli import options
from rolecast.cli.score_tables import print_report

_GRID_PANEL = "Subset of the experiment (default: all; lists are repeatable)"


def evaluate(
    gold: Annotated[str, Argument(help="The gold annotations, or the seeds.")],
    predicted: Annotated[
        str | None, Argument(help="A labeler's output for the same sentences.")
    ] = None,
    other: Annotated[
        str | None, Argument(help="A second labeler's output, for a significance test.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Score this model, from raw text.")
    ] = None,
    cross_validate: Annotated[
        bool,
        Option("--cross-validate", help="Estimate the scores of a model trained on these seeds."),
    ] = False,
    html: Annotated[
        str | None, Option(metavar="REPORT", help="Also write charts and errors to an .html file.")
    ] = None,
    scorer: Annotated[
        str | None,
        Option(help="spans, heads or sesame. Default: spans, or heads if the gold marks heads."),
    ] = None,
    frames: Annotated[
        str | None,
        Option(help="The inventory to train with, or with sesame's core roles (FrameNet's)."),
    ] = None,
    labeler: options.Labeler = None,
    start: options.Start = None,
    details: Annotated[
        bool, Option("--details", help="Print the scores of every frame and role, and every error.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Score predictions or a model against gold annotations, or cross-validate seeds."""
    report = rolecast.evaluate(
        gold,
        predicted,
        other,
        model=model,
        cross_validate=cross_validate,
        html=html,
        scorer=scorer,
        frames=frames,
        labeler=labeler,
        start=start,
    )
    if as_json:
        print(json.dumps(report.to_dict(), indent=2))
    else:
        print_report(report, with_details=details)


def experiment(
    name: Annotated[str, Argument(help="The experiment; list prints their names.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="DIRECTORY", help="Receives tables, JSON and plots.")
    ] = "results",
    data_folder: Annotated[
        str | None,
        Option(metavar="DIRECTORY", help="The benchmarks' data. Default: ../shared/data."),
    ] = None,
    corpus: Annotated[
        list[str] | None, Option(help="Further unlabeled text, or a store. Repeatable.")
    ] = None,
    data: Annotated[
        list[str] | None,
        Option(
            help="For own-data: a file to split, or a training file and a test file. "
            "For languages: Universal Propositions files, or their directory."
        ),
    ] = None,
    start: Annotated[
        str | None,
        Option("--from", "--model", metavar="MODEL", help="The model to fine-tune or to measure."),
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="LABELER", help="The teacher's labeler in expand.")
    ] = None,
    keep_stale: Annotated[
        bool, Option("--keep-stale", help="Reuse and mark results that other code produced.")
    ] = False,
    workers: options.Workers = None,
    sets: Annotated[
        list[str] | None,
        Option("--set", help="A data set or setting.", rich_help_panel=_GRID_PANEL),
    ] = None,
    sizes: Annotated[
        list[int] | None, Option("--size", help="A number of seeds.", rich_help_panel=_GRID_PANEL)
    ] = None,
    draws: Annotated[
        list[int] | None,
        Option("--draw", help="The random seed of a split.", rich_help_panel=_GRID_PANEL),
    ] = None,
    given: Annotated[
        list[str] | None, Option(help="raw, targets or frames.", rich_help_panel=_GRID_PANEL)
    ] = None,
    labeler: Annotated[str | None, Option(help="One labeler.", rich_help_panel=_GRID_PANEL)] = None,
    rounds: Annotated[
        int | None,
        Option(min=1, help="Training rounds in a simulated review.", rich_help_panel=_GRID_PANEL),
    ] = None,
    part: Annotated[
        str | None, Option(help="dev or test. Default: test.", rich_help_panel=_GRID_PANEL)
    ] = None,
    limit: Annotated[
        int | None,
        Option(help="Maximum sentences to score (verbs for senses).", rich_help_panel=_GRID_PANEL),
    ] = None,
) -> None:
    """Run a benchmark or one of the paper's experiments. Run it again to resume."""
    settings = options.omit_unset(
        data_folder=data_folder,
        corpus=corpus,
        data=data,
        start=start,
        judge=judge,
        sets=sets,
        sizes=sizes,
        draws=draws,
        given=given,
        labeler=labeler,
        rounds=rounds,
        part=part,
        limit=limit,
    )
    print(rolecast.experiment(name, output, keep_stale=keep_stale, workers=workers, **settings))
