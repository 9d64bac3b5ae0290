"""The `experiment` function, and the table of experiments that it runs by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from rolecast.errors import RolecastError, import_extra
from rolecast.experiments.config import ExperimentConfig
from rolecast.experiments.provenance import compute_fingerprint
from rolecast.experiments.run import ExperimentRun
from rolecast.utils.parallel import Workers


@dataclass(frozen=True)
class _Experiment:
    """A registry entry.

    Attributes:
        function_path: The module in this package and the function in it, joined by a dot. The first
            line of the function's docstring is shown by `rolecast experiment list`.
        options: The parameters of `experiment` that it accepts, separated by spaces.
        data_subdirectory: The subdirectory of the benchmark data that it reads.
        uses_expansion: Whether the `expansion` package affects its results.
        draws_plots: Whether it needs Matplotlib.
        model_variant: The variant of the bundled models that it may load by default.
    """

    function_path: str
    options: str = ""
    data_subdirectory: str = ""
    uses_expansion: bool = True
    draws_plots: bool = False
    model_variant: str = ""

    def load_function(self) -> Callable[[ExperimentRun], None]:
        module_name, function_name = self.function_path.split(".")
        module = import_module(f"{__package__}.{module_name}")
        function: Callable[[ExperimentRun], None] = getattr(module, function_name)
        return function


_SCORING = "part limit start"
_EXPANSION = "corpus judge start draws"
_DOMAIN_GRID = f"{_SCORING} sets sizes draws"

_EXPERIMENTS = {
    "domains": _Experiment(
        "domains.run_domains", f"{_DOMAIN_GRID} given labeler", "domains", uses_expansion=False
    ),
    "typed-seeds": _Experiment(
        "domains.run_typed_seeds",
        f"{_SCORING} sets draws given labeler",
        "domains",
        uses_expansion=False,
    ),
    "opposites": _Experiment(
        "opposites.run_opposites", f"{_SCORING} draws labeler", "domains", uses_expansion=False
    ),
    "no-seeds": _Experiment(
        "domains.run_no_seeds", "part limit sets given", "domains", uses_expansion=False
    ),
    "domain-expansion": _Experiment(
        "domains.run_domain_expansion", f"{_DOMAIN_GRID} given labeler judge", "domains"
    ),
    "domain-fast": _Experiment(
        "domains.run_domain_fast", f"{_DOMAIN_GRID} given", "domains", model_variant="fast"
    ),
    "cross-validation": _Experiment(
        "estimate_error.run_cross_validation",
        f"{_DOMAIN_GRID} labeler",
        "domains",
        uses_expansion=False,
    ),
    "alignment-ablation": _Experiment("ablation.run_alignment_ablation", _DOMAIN_GRID, "domains"),
    "factuality": _Experiment(
        "factuality.run_factuality", f"{_SCORING} sets", "factuality", uses_expansion=False
    ),
    "senses": _Experiment(
        "sense_items.run_senses", f"{_SCORING} sets draws labeler", uses_expansion=False
    ),
    "propbank": _Experiment(
        "bundled_models.run_propbank", f"{_SCORING} given", "propbank-spans", uses_expansion=False
    ),
    "references": _Experiment(
        "references.run_references", f"{_SCORING} sets", "coreference", uses_expansion=False
    ),
    "full-text": _Experiment(
        "bundled_models.run_full_text", f"{_SCORING} given", uses_expansion=False
    ),
    "languages": _Experiment(
        "languages.run_languages",
        f"{_SCORING} sets draws given data",
        "latvian-framenet",
        uses_expansion=False,
        model_variant="multilingual",
    ),
    "labelers": _Experiment(
        "few_seeds.run_labelers", "part start sets draws labeler", uses_expansion=False
    ),
    "narrow": _Experiment("few_seeds.run_narrow", f"{_EXPANSION} part sizes"),
    "wide": _Experiment("few_seeds.run_wide", f"{_EXPANSION} part sizes"),
    "word-classes": _Experiment("few_seeds.run_word_classes", f"{_EXPANSION} part sets"),
    "own-data": _Experiment(
        "few_seeds.run_custom_data", f"{_EXPANSION} data", model_variant="multilingual"
    ),
    "review-order": _Experiment(
        "review_order.run_review_order", f"{_DOMAIN_GRID} labeler rounds", "domains"
    ),
    "alpha": _Experiment("known_verbs.run_alpha", "corpus", draws_plots=True),
    "seeds-by-neighbours": _Experiment(
        "known_verbs.run_seeds_by_neighbors", "corpus sizes", draws_plots=True
    ),
    "self-training": _Experiment("known_verbs.run_self_training", "corpus sizes", draws_plots=True),
    "neighbours": _Experiment("known_verbs.run_neighbors", "corpus", draws_plots=True),
    "candidates": _Experiment(
        "unknown_verbs.run_candidates", uses_expansion=False, draws_plots=True
    ),
    "refit": _Experiment("refit.run_refit", "limit", uses_expansion=False),
    "role-calibration": _Experiment(
        "refit.run_role_calibration", "limit", "domains", uses_expansion=False
    ),
    "unknown-verbs-paper": _Experiment(
        "unknown_verbs.run_paper_method", "corpus", draws_plots=True
    ),
    "unknown-verbs": _Experiment("unknown_verbs.run_default_method", "corpus judge start"),
}


def experiment(
    name: str,
    output: str | Path = "results",
    *,
    corpus: Sequence[str | Path] = (),
    data: Sequence[str | Path] = (),
    keep_stale: bool = False,
    workers: int | None = None,
    **options: Any,
) -> str:
    """Run a benchmark or one of the paper's experiments, resuming from saved measurements.

    A saved measurement is repeated only if the code, models or data behind it have changed.

    Args:
        name: The experiment's name, or `"list"` to list the experiments.
        output: The directory in which `NAME.json`, `NAME.md` and any plots are written.
        corpus: Text or corpus stores to add to the unlabeled pool.
        data: For `own-data`, one annotated file, or a training file and a test file. For
            `languages`, Universal Propositions files or their directory.
        keep_stale: Whether to report stale measurements, marked as such, instead of repeating them.
        workers: The number of worker processes, or None to choose it automatically.
        **options: The subset of the grid to run: `sets`, `sizes`, `draws`, `given`, `part`,
            `limit`, `rounds`, `labeler`, `judge`, `start` and `data_folder`.

    Returns:
        The result tables as Markdown, or the list of experiments.

    Raises:
        RolecastError: If `name` is unknown, the experiment does not accept an option or its value,
            its data is missing, or it draws plots and Matplotlib is not installed.
    """
    if name == "list":
        return _list_experiments()
    if name not in _EXPERIMENTS:
        raise RolecastError(f"Unknown experiment '{name}'. Choose one of:\n{_list_experiments()}")
    entry, config = _EXPERIMENTS[name], ExperimentConfig(**options)
    _validate_options(name, {**options, "corpus": corpus, "data": data})
    if entry.draws_plots:
        import_extra("matplotlib", "plots")
    inputs = [Path(config.start)] if config.start else []
    if entry.data_subdirectory:
        inputs.append(Path(config.data_folder, entry.data_subdirectory))
    function = entry.load_function()
    fingerprint = compute_fingerprint(
        function.__module__,
        uses_expansion=entry.uses_expansion,
        model_names=f"{entry.model_variant} {config.start}",
        inputs=inputs,
    )
    directory = Path(output)
    directory.mkdir(parents=True, exist_ok=True)
    run = ExperimentRun(
        name, directory, corpus, data, Workers(workers), config, fingerprint, keep_stale
    )
    function(run)
    return run.markdown


def _validate_options(name: str, options: dict[str, Any]) -> None:
    accepted = _EXPERIMENTS[name].options.split()
    for option, value in options.items():
        if value and option not in (*accepted, "data_folder"):
            listing = ", ".join(f"{parameter}=" for parameter in accepted)
            hint = f"It accepts {listing}." if accepted else "Omit it."
            raise RolecastError(f"The experiment '{name}' does not accept {option}=. {hint}")


def _list_experiments() -> str:
    return "\n".join(
        f"{name:20} {(entry.load_function().__doc__ or '').splitlines()[0]}"
        for name, entry in _EXPERIMENTS.items()
    )
