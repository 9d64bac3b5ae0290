"""Commands that check, expand and review seed annotations."""

import json
import sys
from itertools import groupby
from typing import Annotated

from typer import Argument, Option

import rolecast
from rolecast.cli import options
from rolecast.data.rendering import render_annotation, render_sentence, replace_unprintable

_MIN_PRINTED_EVIDENCE = 0.005  # Smaller values would print as 0.00.


def demo(
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="DIRECTORY", help="Also copy the example's files here."),
    ] = None,
) -> None:
    """Expand a small example, and print each seed with the annotations that are nearest to it."""
    from rolecast.formats.jsonl import from_record

    color = sys.stdout.isatty()
    previous_seed = None
    for sentence in rolecast.demo(output):
        for annotation in sentence.annotations:
            seed = (annotation.source or {})["seed_sentence"]
            if seed != previous_seed:
                print(f"\nseed  {render_sentence(from_record(seed), color=color)}")
            line = render_annotation(sentence, annotation, color=color)
            print(f"{annotation.confidence:.2f}  {line}")
            previous_seed = seed


def check(
    seeds: options.Seeds,
    corpus: Annotated[
        list[str] | None, Argument(metavar="[CORPUS...]", help="A corpus to search.")
    ] = None,
    frames: options.Frames = None,
    strict: options.Strict = False,
    parser: options.Parser = None,
    budget: options.Budget = None,
    format: options.Format = None,
    seeds_format: options.SeedsFormat = None,
    column: options.Column = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
) -> None:
    """Report unusable seeds, predicates that a corpus lacks, and words that may need a seed."""
    findings = rolecast.check(
        seeds,
        corpus or None,
        frames=frames,
        strict=strict,
        parser=parser,
        format=format,
        seeds_format=seeds_format,
        column=column,
        workers=workers,
        **options.omit_unset(budget=budget),
    )
    if as_json:
        print(json.dumps(findings.to_dict(), indent=2))
        return
    for status, group in ("cannot be used", findings.unusable), ("is doubtful", findings.doubtful):
        for finding in group:
            _print_line(f"{finding.seed} {status}: {finding.reason}.")
            _print_line(f"    {finding.text}")
    for predicate in findings.missing:
        _print_line(f"The corpus lacks {predicate}.")
    for frame, suggestions in groupby(findings.related, lambda suggestion: suggestion.frame):
        words = ", ".join(suggestion.word for suggestion in suggestions)
        _print_line(f"These words have no seed, and may evoke {frame}: {words}.")
    print(f"{findings.seeds - len(findings.unusable):,} of {findings.seeds:,} seeds are usable.")
    if (counts := findings.occurrences) is not None:
        covered = len(counts) - len(findings.missing)
        print(f"{covered:,} of {len(counts):,} predicates occur, {sum(counts.values()):,} times.")


def expand(
    seeds: options.Seeds,
    corpus: Annotated[
        list[str],
        Argument(
            metavar="CORPUS...",
            help="Raw text, directories, CoNLL-U, stores, or - for standard input.",
        ),
    ],
    output: options.Output = "-",
    more_seeds: Annotated[
        list[str] | None,
        Option("--seeds", metavar="FILE", help="Further seeds, in any format. Repeatable."),
    ] = None,
    k: Annotated[
        int | None, Option("-k", help="Maximum new annotations per seed. Default: 10.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            help="verified (the default) labels with a teacher model; paper projects roles "
            "along Fürstenau and Lapata's alignment."
        ),
    ] = None,
    labeler: options.Labeler = None,
    start: options.Start = None,
    pool: Annotated[
        int | None,
        Option(help="Maximum sentences for the teacher to label; 0 is all. Default: 10000."),
    ] = None,
    predicates: Annotated[
        str | None,
        Option(metavar="FILE", help="Annotate these lemmas, one per line, with or without seeds."),
    ] = None,
    discover: Annotated[
        bool, Option("--discover", help="Propose new lexical units from the corpus.")
    ] = False,
    candidates: Annotated[
        int | None,
        Option(help="Frames that --method paper tries for an unseeded predicate. Default: 3."),
    ] = None,
    frames: options.Frames = None,
    exclude: options.Exclude = None,
    min_confidence: Annotated[
        float | None, Option(help="Omit the teacher's annotations below this. Default: 0.15.")
    ] = None,
    alpha: Annotated[
        float | None,
        Option(help="The weight of syntactic against lexical similarity. Default: 0.55."),
    ] = None,
    strict: options.Strict = False,
    report: Annotated[
        bool, Option("--report", help="Measure on held-out seeds whether expansion helps.")
    ] = False,
    parser: options.Parser = None,
    vectors: options.Vectors = None,
    budget: options.Budget = None,
    format: options.Format = None,
    seeds_format: options.SeedsFormat = None,
    column: options.Column = None,
    to: options.To = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Create new annotations from seeds and a corpus."""
    from rolecast.utils.parallel import open_dask_executor

    with open_dask_executor(scheduler) as executor:
        rolecast.expand(
            [seeds, *(more_seeds or ())],
            corpus,
            output,
            labeler=labeler,
            start=start,
            pool=pool,
            predicates=predicates,
            discover=discover,
            frames=frames,
            exclude=exclude or (),
            strict=strict,
            report=report,
            parser=parser,
            vectors=vectors,
            format=format,
            seeds_format=seeds_format,
            column=column,
            to=to,
            workers=workers,
            executor=executor,
            **options.omit_unset(
                k=k,
                method=method,
                candidates=candidates,
                min_confidence=min_confidence,
                alpha=alpha,
                budget=budget,
            ),
        )


def explain(
    out: Annotated[str, Argument(help="A JSON Lines file written by expand.")],
    id: Annotated[str, Argument(help="The ID of one of its sentences.")],
    svg: Annotated[
        str | None, Option(metavar="FILE", help="Also draw the alignment in this SVG file.")
    ] = None,
) -> None:
    """Print an annotation's nearest seed, their alignment and its score."""
    print(*rolecast.explain(out, id, svg=svg), sep="\n\n")


def frames(
    seeds: options.Seeds,
    words: Annotated[
        list[str], Argument(metavar="WORD...", help="Lemmas, optionally followed by .v, .n or .a.")
    ],
    method: Annotated[
        str | None,
        Option(help="combined (the default), centroid, weighted-centroid, cohyponym or wordnet."),
    ] = None,
    count: Annotated[
        int | None, Option("-n", min=1, help="The number of candidates. Default: 5.")
    ] = None,
    corpus: Annotated[
        list[str] | None, Option(help="Text for co-occurrence vectors, if there are no others.")
    ] = None,
    frames: options.Frames = None,
    parser: options.Parser = None,
    vectors: options.Vectors = None,
    as_json: options.AsJson = False,
) -> None:
    """Print candidate frames, with their evidence, for words without seeds."""
    results = rolecast.frames(
        seeds,
        words,
        corpus=corpus or None,
        frames=frames,
        parser=parser,
        vectors=vectors,
        **options.omit_unset(method=method, count=count),
    )
    if as_json:
        print(json.dumps([result.to_dict() for result in results], indent=2))
        return
    for result in results:
        _print_line(f"{result.word}: {result.problem}." if result.problem else result.word)
        if result.seeded:
            _print_line(f"  already known in {', '.join(result.seeded)}")
        for candidate in result.candidates:
            evidence = ", ".join(
                f"{name} {value:.2f}"
                for name, value in candidate.evidence.items()
                if value >= _MIN_PRINTED_EVIDENCE
            )
            similar_words = ", ".join(candidate.like)
            _print_line(f"  {candidate.score:5.2f}  {candidate.frame}, like {similar_words}")
            _print_line(f"         {evidence}")


def review(
    data: Annotated[str, Argument(help="Raw text to annotate, or the output of expand or label.")],
    port: Annotated[int | None, Option(help="0 picks a free port. Default: 8642.")] = None,
    open_browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    frames: options.Frames = None,
    seeds: Annotated[list[str] | None, Option(help="Existing seeds. Repeatable.")] = None,
    learn: Annotated[
        bool, Option(help="Train a model in the background to suggest annotations.")
    ] = True,
    labeler: options.Labeler = None,
    start: options.Start = None,
    export: Annotated[
        str | None, Option(help="Write the decisions to this file as seeds, and exit.")
    ] = None,
    decisions: Annotated[
        str | None, Option(help="The database of decisions. Default: DATA.review.sqlite.")
    ] = None,
    format: options.Format = None,
    column: options.Column = None,
) -> None:
    """Annotate and correct suggestions in the browser, while a model trains on the decisions."""
    rolecast.review(
        data,
        frames=frames,
        seeds=seeds or (),
        learn=learn,
        labeler=labeler,
        start=start,
        decisions=decisions,
        export=export,
        format=format,
        column=column,
        open_browser=open_browser,
        **options.omit_unset(port=port),
    )


def _print_line(line: str) -> None:
    print(replace_unprintable(line))
