"""Commands that convert, parse, download and cache data."""

from typing import Annotated

from typer import Argument, Option

import rolecast
from rolecast.cli import options


def convert(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...", help="Files, directories, - for standard input, or framenet:1.7."
        ),
    ],
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            help="A .jsonl, .txt (brackets), .csv, .tsv, .xlsx, .conllu, .conll2009 or .xml "
            "(FrameNet) file. Default: standard output.",
        ),
    ] = None,
    format: options.Format = None,
    to: options.To = None,
    column: options.Column = None,
    parser: Annotated[
        str | None, Option(help="The spaCy pipeline that finds head words for CoNLL-2009.")
    ] = None,
) -> None:
    """Convert sentences to another format, and report what that format cannot hold."""
    rolecast.convert(inputs, output, format=format, to=to, column=column, parser=parser)


def parse(
    inputs: options.Inputs,
    output: Annotated[str, Option("--output", "-o", metavar="STORE", help="The output directory.")],
    parser: options.Parser = None,
    format: options.Format = None,
    column: options.Column = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Parse every sentence into a store. Run it again to resume."""
    from rolecast.utils.parallel import open_dask_executor

    with open_dask_executor(scheduler) as executor:
        rolecast.parse(
            inputs,
            output,
            parser=parser,
            format=format,
            column=column,
            workers=workers,
            executor=executor,
        )


def download(
    name: Annotated[
        str,
        Argument(
            help="framenet:1.7, framenet:1.5, wordnet, a spaCy pipeline such as en_core_web_md, "
            "propbank (the English encoder) or propbank:multilingual (the multilingual encoder)."
        ),
    ],
) -> None:
    """Download data, a parser or an encoder into the cache, and print its directory."""
    print(rolecast.download(name))


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete parses and unfinished runs.")] = False,
    downloads: Annotated[
        bool, Option("--downloads", help="With --clear, delete downloads too.")
    ] = False,
) -> None:
    """List the cache, or clear it."""
    entries = rolecast.cache(clear=clear, downloads=downloads)
    for entry in entries:
        print(f"{entry.size / 10**6:9.1f} MB  {entry.path}  {entry.what}")
    print(f"{sum(entry.size for entry in entries) / 10**6:9.1f} MB  in all")
