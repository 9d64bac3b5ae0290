"""One run of an experiment: its cached measurements and artifacts, tables and plots."""

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

import rolecast
from rolecast.data.sentence import Sentence
from rolecast.errors import import_extra, make_file_error
from rolecast.experiments.config import ExperimentConfig
from rolecast.experiments.metrics import Metrics
from rolecast.experiments.provenance import extend_fingerprint
from rolecast.utils.files import write_atomically, write_text
from rolecast.utils.logging import logger, suppress_logging
from rolecast.utils.parallel import Workers

_MARKERS = "osd^v<>phx"


@dataclass
class ExperimentRun:
    """The state of a running experiment.

    `NAME.json` stores each measurement under `"measurements"`, and its fingerprint and CPU time
    under `"made"`. The keys that experiments pass to `measure`, and those of the metrics that they
    return, are therefore part of the stored format.

    Attributes:
        name: The experiment's name.
        output_directory: The directory of the results.
        corpus: Text or corpus stores to add to the unlabeled pool.
        data: The user's annotated files.
        workers: The worker processes.
        config: The subset of the grid to run.
        fingerprint: The fingerprint of the code, models and benchmark data.
        keep_stale: Whether to reuse measurements that have another fingerprint.
        tables: The Markdown tables so far.
        stale_keys: The keys of the stale measurements that were reused.
    """

    name: str
    output_directory: Path
    corpus: Sequence[str | Path]
    data: Sequence[str | Path]
    workers: Workers
    config: ExperimentConfig = field(default_factory=ExperimentConfig)
    fingerprint: str = ""
    keep_stale: bool = False
    tables: list[str] = field(default_factory=list)
    stale_keys: list[str] = field(default_factory=list)

    @property
    def caption(self) -> str:
        """The scored part and any non-default settings, for a table's title."""
        return ", ".join([self.config.part, *self._limit_tags, *self._training_tags])

    @property
    def caption_with_draws(self) -> str:
        """The `caption`, followed by the draws that are averaged."""
        draws = self.config.draws
        description = f"mean of {len(draws)} draws" if len(draws) > 1 else f"draw {draws[0]}"
        return f"{self.caption}, {description}"

    @property
    def markdown(self) -> str:
        """All tables, followed by the fingerprint or by the keys of the stale measurements."""
        if self.stale_keys:
            footer = f"**Stale**, measured with other code or data: {'; '.join(self.stale_keys)}.\n"
        else:
            footer = f"Fingerprint: {self._full_fingerprint}.\n"
        return "\n".join([*self.tables, footer])

    def measure(self, key: str, compute: Callable[..., Metrics], *arguments: Any) -> Metrics:
        """Load a saved measurement, or compute and save it if it is missing or stale.

        Args:
            key: The name of the grid point. Non-default settings are appended to it.
            compute: The function that computes the JSON-compatible metrics.
            *arguments: The arguments of `compute`.

        Returns:
            The metrics, as they are stored.

        Raises:
            RolecastError: If `NAME.json` exists and is not a results file.
        """
        part_tags = [] if self.config.part == "test" else [self.config.part]
        key = ", ".join([key, *part_tags, *self._limit_tags, *self._training_tags])
        results = self._load_results()
        is_current = self._is_current(results, key)
        if key not in results["measurements"] or not (is_current or self.keep_stale):
            return self._compute_and_save(key, lambda: compute(*arguments))
        if not is_current:
            self.stale_keys.append(key)
        return dict(results["measurements"][key])

    def load_or_train(self, key: str, train: Callable[[], "rolecast.Model"]) -> "rolecast.Model":
        """Cache a model, so that it is trained once for all metrics and for both dev and test.

        Args:
            key: The name of the model.
            train: The function that trains it if it is missing or stale.

        Returns:
            The model, loaded from the cache.
        """
        return rolecast.load(self._ensure_artifact(key, "model", lambda path: train().save(path)))

    def load_or_annotate(self, key: str, annotate: Callable[[], list[Sentence]]) -> list[Sentence]:
        """Cache annotated sentences, so that they are computed once.

        Args:
            key: The name of the sentences.
            annotate: The function that computes them if they are missing or stale.

        Returns:
            The sentences, loaded from the cache.
        """
        path = self._ensure_artifact(key, "jsonl", lambda path: rolecast.write(annotate(), path))
        return list(rolecast.read(path))

    def add_table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Append a table, and rewrite `NAME.md`.

        Args:
            title: The table's heading.
            header: The column titles.
            rows: The cells. Floats are shown with one decimal place.
        """
        lines = map(_format_row, [header, ["---"] * len(header), *rows])
        self.tables.append(f"## {title}\n\n{''.join(lines)}")
        write_text(self.output_directory / f"{self.name}.md", self.markdown)

    def add_plot(
        self,
        name: str,
        axis_labels: tuple[str, str],
        x_values: Sequence[float],
        series: Mapping[str, Sequence[float]],
    ) -> None:
        """Write a line plot into the output directory.

        Args:
            name: The file name without `.png`.
            axis_labels: The labels of the x and y axes.
            x_values: The x coordinates.
            series: The y coordinates of each line, by its legend label.
        """
        plot_lines(self.output_directory / f"{name}.png", axis_labels, x_values, series)

    @cached_property
    def _full_fingerprint(self) -> str:
        return extend_fingerprint(self.fingerprint, map(Path, (*self.corpus, *self.data)))

    @property
    def _limit_tags(self) -> list[str]:
        return [f"first {self.config.limit}"] if self.config.limit else []

    @property
    def _training_tags(self) -> list[str]:
        tags = [f"from {Path(self.config.start).name}"] if self.config.start else []
        tags += [f"judged by {self.config.judge}"] if self.config.judge else []
        return tags + [f"with {Path(path).name}" for path in (*self.corpus, *self.data)]

    @property
    def _results_path(self) -> Path:
        return self.output_directory / f"{self.name}.json"

    def _ensure_artifact(self, key: str, suffix: str, write: Callable[[Path], object]) -> Path:
        key = ", ".join([key, *self._training_tags])
        stem = re.sub(r"\W+", "-", key)
        path = self.output_directory / f"{self.name}-work" / f"{stem}.{suffix}"

        def write_artifact() -> Metrics:
            path.parent.mkdir(exist_ok=True)
            write(path)
            return {"file": path.name}

        if not (path.exists() and self._is_current(self._load_results(), key)):
            self._compute_and_save(key, write_artifact)
        return path

    def _is_current(self, results: dict[str, Any], key: str) -> bool:
        return bool(results["made"].get(key, {}).get("code") == self._full_fingerprint)

    def _compute_and_save(self, key: str, compute: Callable[[], Metrics]) -> Metrics:
        logger.info("Measuring %s.", key)
        start_time = time.process_time()
        with suppress_logging():
            metrics: Metrics = json.loads(json.dumps(compute()))
        cpu_seconds = round(time.process_time() - start_time, 1)
        # Another process may be running other grid points of this experiment.
        with FileLock(self.output_directory / ".lock"):
            results = self._load_results()
            results["measurements"][key] = metrics
            results["made"][key] = {"code": self._full_fingerprint, "cpu_seconds": cpu_seconds}
            write_text(self._results_path, json.dumps(results, indent=1))
        return metrics

    def _load_results(self) -> dict[str, Any]:
        try:
            results = json.loads(self._results_path.read_bytes())
            return {"measurements": dict(results["measurements"]), "made": results.get("made", {})}
        except FileNotFoundError:
            return {"measurements": {}, "made": {}}
        except (ValueError, LookupError, TypeError):
            message = "is not a results file. Choose another output directory."
            raise make_file_error(self._results_path, None, message) from None


def plot_lines(
    path: Path,
    axis_labels: tuple[str, str],
    x_values: Sequence[float],
    series: Mapping[str, Sequence[float]],
    *,
    logarithmic: bool = False,
) -> None:
    """Write a line plot as a PNG file.

    Args:
        path: The output file.
        axis_labels: The labels of the x and y axes.
        x_values: The x coordinates.
        series: The y coordinates of each line, by its legend label.
        logarithmic: Whether the y axis is logarithmic.

    Raises:
        RolecastError: If Matplotlib is not installed.
    """
    figure = import_extra("matplotlib.figure", "plots").Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for index, (label, y_values) in enumerate(series.items()):
        marker = _MARKERS[index % len(_MARKERS)]
        axes.plot(x_values, y_values, marker=marker, markersize=4, label=label)
    axes.set(
        xlabel=axis_labels[0], ylabel=axis_labels[1], yscale="log" if logarithmic else "linear"
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", fontsize="small", frameon=False)
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=90)


def _format_row(cells: Iterable[Any]) -> str:
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    return f"| {' | '.join(texts)} |\n"
