"""A local web app for annotating seeds and reviewing suggestions, with active learning."""

import webbrowser
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path

from rolecast import formats
from rolecast.errors import RolecastError, import_extra, make_file_error
from rolecast.labelers import DEFAULT_LABELER, get_labeler_class
from rolecast.labelers.interface import FitOptions
from rolecast.review_app.export import export_decisions
from rolecast.review_app.journal import Journal
from rolecast.text.language import is_english
from rolecast.training.fitting import (
    FitConfig,
    fit_from_options,
    load_initial_model,
    resolve_inventory,
)
from rolecast.training.zero_shot import fit_zero_shot, supports_zero_shot
from rolecast.utils.files import is_stream
from rolecast.utils.logging import logger

DEFAULT_PORT = 8642


def review(
    data: str | Path,
    *,
    port: int = DEFAULT_PORT,
    frames: str | Path | None = None,
    seeds: formats.Data = (),
    learn: bool = True,
    labeler: str | None = None,
    start: str | Path | None = None,
    decisions: str | Path | None = None,
    export: str | Path | None = None,
    format: str | None = None,
    column: str | None = None,
    open_browser: bool = False,
) -> None:
    """Serve the review page on 127.0.0.1 until interrupted, or export its decisions.

    Args:
        data: Raw text, or the output of `expand` or `label`.
        port: The TCP port. 0 selects a free one.
        frames: A frame inventory whose names and definitions the page offers. If it lists words,
            the first suggestions need no seeds.
        seeds: Existing seeds to train on in addition to the decisions. They are not exported.
        learn: Whether to train a labeler in the background and show its suggestions. Training
            requires raw text in `data`, or `seeds`.
        labeler: The name of the labeler to train, as in `train`.
        start: The model that initializes training, as in `train`.
        decisions: The SQLite file of decisions. Defaults to `<data>.review.sqlite`.
        export: A file to write the decisions to, as seeds. If set, nothing is served.
        format: The format of `data`, if it cannot be detected.
        column: The table column or JSON field of `data` that holds raw text.
        open_browser: Whether to open the page in the default browser.

    Raises:
        RolecastError: If the `review` extra is missing, the port is unavailable, an input is
            empty or invalid, or there are no decisions to export.
    """
    input_name = Path(data).resolve().name
    journal_path = Path(decisions or Path(data).absolute().parent / f"{input_name}.review.sqlite")
    if export is not None:
        inputs = [data, journal_path, *formats.list_input_paths(seeds)]
        inputs += [frames] if frames else []
        formats.validate_destination(export, inputs=inputs)
        _export_journal(journal_path, export)
        return

    for package in ("flask", "waitress"):
        import_extra(package, "review")
    from rolecast.review_app.repository import InputLoader, ReviewRepository
    from rolecast.review_app.server import create_app, run_server
    from rolecast.review_app.service import ReviewService
    from rolecast.review_app.trainer import BackgroundTrainer
    from rolecast.review_app.worker import BackgroundTrainingConfig
    from rolecast.utils.http import create_listener

    with ExitStack() as stack:
        # Validate the options now, rather than after reading the input or at the first training.
        listener = stack.enter_context(create_listener(port))
        if labeler:
            get_labeler_class(labeler)
        inventory = resolve_inventory(frames)
        load_initial_model(start)
        seed_sentences = formats.read_annotated(seeds) if seeds else []
        read_corpus = partial(formats.read, data, format=format, column=column)
        sentences = read_corpus()
        if (first_sentence := next(sentences, None)) is None:
            raise RolecastError(f"{data} contains no sentences, so there is nothing to review.")

        journal = stack.enter_context(closing(Journal(journal_path)))
        repository = stack.enter_context(closing(ReviewRepository(journal)))
        loader = InputLoader(repository, chain([first_sentence], sentences))
        stack.callback(loader.close)
        trainer = None
        if learn and (loader.is_raw_text or seed_sentences):
            fit_config = FitConfig(labeler or DEFAULT_LABELER, inventory, None, FitOptions())
            is_zero_shot = (
                not start and supports_zero_shot(fit_config) and is_english([first_sentence.text])
            )
            config = BackgroundTrainingConfig(
                fit_model=partial(
                    fit_from_options, labeler=labeler, inventory=inventory, start=start
                ),
                read_corpus=None if data == "-" or is_stream(data) else read_corpus,
                output_prefix=journal_path.with_name(input_name),
                seeds=seed_sentences,
                fit_zero_shot=partial(fit_zero_shot, fit_config) if is_zero_shot else None,
            )
            trainer = stack.enter_context(closing(BackgroundTrainer(repository, config)))

        url = "http://{}:{}/".format(*listener.getsockname())
        logger.info("Your work is saved in %s.\nOpen %s (Ctrl+C stops).", journal_path, url)
        if open_browser:
            webbrowser.open(url)
        service = ReviewService(repository, inventory, seed_sentences)
        run_server(create_app(input_name, service, loader, trainer), listener)


def _export_journal(journal_path: Path, destination: str | Path) -> None:
    if not journal_path.is_file():
        message = "there are no decisions here. Review first, or pass decisions= to name the file."
        raise make_file_error(journal_path, None, message)
    with closing(Journal(journal_path, in_memory=True)) as journal:
        journal.refresh()
        export_decisions(journal, destination)
