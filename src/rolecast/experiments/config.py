"""The options that select a subset of an experiment's grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError

DEFAULT_DATA_DIRECTORY = Path("../shared/data")
DEFAULT_SPLIT_SEEDS = (0, 1, 2)


class _EvaluationSplit(Protocol):
    dev: list[Sentence]
    test: list[Sentence]


@dataclass(frozen=True)
class ExperimentConfig:
    """The keyword options of `experiment`. An empty value selects the experiment's default.

    Attributes:
        sets: The names of the data sets or settings to run.
        sizes: The numbers of seeds.
        draws: The random seeds of the splits.
        given: The gold labels that the labeler is given: `"raw"`, `"targets"` or `"frames"`.
        part: The part that is scored: `"dev"` or `"test"`.
        limit: The maximum number of sentences to score.
        rounds: The number of training rounds in a simulated review.
        labeler: The labeler that is trained and scored.
        judge: The labeler that `expand` uses as its teacher.
        start: The model that initializes training, or the model to score.
        data_folder: The directory of the benchmark data.
    """

    sets: Sequence[str] = ()
    sizes: Sequence[int] = ()
    draws: Sequence[int] = DEFAULT_SPLIT_SEEDS
    given: Sequence[str] = ()
    part: str = "test"
    limit: int | None = None
    rounds: int | None = None
    labeler: str | None = None
    judge: str | None = None
    start: str | None = None
    data_folder: str | Path = DEFAULT_DATA_DIRECTORY

    def __post_init__(self) -> None:
        """Validate `part`, `sizes` and `limit`."""
        resolve_choices([self.part], ("dev", "test"), "part")
        if any(size < 1 for size in self.sizes):
            raise RolecastError(f"sizes must be at least 1, got {min(self.sizes)}.")
        if self.limit is not None and self.limit < 1:
            raise RolecastError(f"limit must be at least 1, got {self.limit}.")

    def select_gold(self, split: _EvaluationSplit) -> list[Sentence]:
        """Select the sentences to score.

        Args:
            split: A split with dev and test parts.

        Returns:
            The first `limit` sentences of the part that `part` names.
        """
        return (split.dev if self.part == "dev" else split.test)[: self.limit]


def resolve_choices(requested: Sequence[str], choices: Sequence[str], name: str) -> Sequence[str]:
    """Validate the values of a repeatable option.

    Args:
        requested: The values that the user passed.
        choices: The values that the experiment supports.
        name: The option's parameter name, for the error message.

    Returns:
        `requested`, or all of `choices` if it is empty.

    Raises:
        RolecastError: If a requested value is not in `choices`.
    """
    for value in requested:
        if value not in choices:
            raise RolecastError(f"{name} must be one of {', '.join(choices)}, got '{value}'.")
    return requested or choices
