"""Arguments and options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option


def omit_unset(**options: Any) -> dict[str, Any]:
    """Drop the options that the user did not set, so that the library's defaults apply.

    Args:
        **options: Option values, with None for unset.

    Returns:
        The other options.
    """
    return {name: value for name, value in options.items() if value is not None}


Seeds = Annotated[
    str, Argument(help="Annotated sentences: a file, a directory, or framenet:1.7:train.")
]
Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, directories, or - for standard input.")
]
Output = Annotated[str, Option("--output", "-o", help="The output file; - is standard output.")]
Frames = Annotated[
    str | None, Option(metavar="INVENTORY", help="A frame inventory: a table, or framenet:1.7.")
]
Start = Annotated[
    str | None,
    Option(
        "--from",
        metavar="MODEL",
        help="The model to fine-tune, or none to use no bundled weights.",
    ),
]
Labeler = Annotated[str | None, Option(help="encoder (the default), shared or paper.")]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="DATA", help="Sentences to keep out of the corpus. Repeatable."),
]
Parser = Annotated[
    str | None, Option(help="A spaCy pipeline's name or directory. Default: en_core_web_md.")
]
Vectors = Annotated[
    str | None, Option(help="A spaCy pipeline whose word vectors to use, or cooccurrence.")
]
Format = Annotated[str | None, Option(help="The input format. By default it is detected.")]
SeedsFormat = Annotated[str | None, Option(help="The seeds' format. By default it is detected.")]
To = Annotated[
    str | None,
    Option(
        help="The output format, such as events (a column per role), jsonl, brackets, conllu, "
        "webanno, brat, label-studio or doccano. By default it follows from the extension."
    ),
]
Column = Annotated[
    str | None,
    Option(help="The column of a table, Parquet or JSON Lines file that holds raw text."),
]
Strict = Annotated[
    bool,
    Option("--strict", help="Drop seeds whose roles are not exact subtrees, as the paper does."),
]
Budget = Annotated[
    int | None,
    Option(help="Maximum raw sentences to parse per predicate; 0 is all. Default: 1000."),
]
Workers = Annotated[int | None, Option(help="The number of processes. Default: one per core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
