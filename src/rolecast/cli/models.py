"""Commands that train and run models."""

import sys
from typing import Annotated

from typer import Argument, Option

import rolecast
from rolecast.cli import options

ModelName = Annotated[
    str,
    Argument(
        help="A directory written by train, a bundled model such as propbank, or OWNER/NAME on "
        "the Hugging Face hub."
    ),
]


def train(
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The output directory.")],
    data: Annotated[
        list[str] | None,
        Argument(
            metavar="[DATA]...",
            help="Seeds, and optionally the output of expand. Without any, --frames is required.",
        ),
    ] = None,
    labeler: options.Labeler = None,
    corpus: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Raw text or a store for self-training. Repeatable."),
    ] = None,
    fast: Annotated[
        bool, Option("--fast", help="Distill the model into a fast one. Requires --corpus.")
    ] = False,
    exclude: options.Exclude = None,
    column: options.Column = None,
    frames: options.Frames = None,
    start: options.Start = None,
    parser: options.Parser = None,
    vectors: Annotated[
        str | None, Option(help="A spaCy pipeline whose word vectors to use.")
    ] = None,
    encoder: Annotated[
        str | None, Option(help="A BERT-like encoder: a Hugging Face name or a directory.")
    ] = None,
    steps: Annotated[int | None, Option(help="Training steps of the encoder labeler.")] = None,
    format: options.Format = None,
    seed: Annotated[int, Option(help="The random seed.")] = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a labeler of frames and roles."""
    from rolecast.utils.parallel import open_dask_executor

    with open_dask_executor(scheduler) as executor:
        rolecast.train(
            data or (),
            output,
            labeler=labeler,
            frames=frames,
            start=start,
            corpus=corpus,
            fast=fast,
            exclude=exclude or (),
            column=column,
            parser=parser,
            vectors=vectors,
            encoder=encoder,
            steps=steps,
            format=format,
            seed=seed,
            workers=workers,
            executor=executor,
        )


def label(
    model: ModelName,
    inputs: options.Inputs,
    output: options.Output = "-",
    given: Annotated[
        str | None,
        Option(help="targets keeps the input's targets, and frames keeps their frames too."),
    ] = None,
    show: Annotated[
        bool, Option("--show", help="Print highlighted sentences instead of data.")
    ] = False,
    min_confidence: Annotated[
        float, Option(metavar="P", help="Omit annotations and roles with a lower confidence.")
    ] = 0,
    references: Annotated[
        bool, Option(help='Resolve pronouns, short names and "the company" to full names.')
    ] = True,
    parser: Annotated[
        str | None,
        Option(help="A spaCy pipeline that replaces the model's parser. Same label scheme only."),
    ] = None,
    format: options.Format = None,
    column: options.Column = None,
    to: options.To = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Label sentences with frames and roles."""
    from rolecast.data.rendering import render_sentence
    from rolecast.utils.parallel import open_dask_executor

    if show and (output != "-" or to):
        raise rolecast.RolecastError("--show cannot be combined with -o or --to.")
    with open_dask_executor(scheduler) as executor:
        sentences = rolecast.label(
            model,
            inputs,
            None if show else output,
            given=given,
            parser=parser,
            min_confidence=min_confidence,
            references=references,
            format=format,
            to=to,
            column=column,
            workers=workers,
            executor=executor,
        )
        for sentence in sentences:
            print(render_sentence(sentence, color=sys.stdout.isatty()), flush=True)


def serve(
    model: ModelName,
    port: Annotated[int | None, Option(help="0 picks a free port. Default: 8643.")] = None,
    host: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="The interface to listen on. Default: 127.0.0.1."),
    ] = None,
) -> None:
    """Serve a model over HTTP, with the routes /label, /predict and /health."""
    rolecast.serve(model, **options.omit_unset(port=port, host=host))
