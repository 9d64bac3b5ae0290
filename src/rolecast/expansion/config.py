"""The resolved options of `expand`."""

import math
from dataclasses import dataclass

from rolecast.errors import RolecastError
from rolecast.training.fitting import FitConfig

TEACHER_METHOD = "verified"
PROJECTION_METHOD = "paper"
DEFAULT_K = 10
DEFAULT_MIN_CONFIDENCE = 0.15
DEFAULT_CANDIDATE_FRAMES = 3


@dataclass(frozen=True)
class ExpansionConfig:
    """How new annotations are produced and selected.

    Attributes:
        method: `TEACHER_METHOD` or `PROJECTION_METHOD`.
        k: The maximum number of new annotations per seed.
        alpha: The weight of syntactic against lexical similarity.
        min_confidence: The threshold for the teacher's predictions.
        teacher: The teacher's labeler and options.
        sample_size: The limit on sentences for the teacher: 0 for none, None for the default.
        predicates: The normalized entries of the user's predicate list, if there is one.
        discover: Whether to annotate only lemmas without seeds.
        candidate_frame_count: How many frames projection tries for a predicate without seeds.

    Raises:
        RolecastError: If a value is out of range. The message names the parameter of `expand`.
    """

    method: str
    k: int
    alpha: float
    min_confidence: float
    teacher: FitConfig
    sample_size: int | None
    predicates: list[str] | None
    discover: bool
    candidate_frame_count: int

    def __post_init__(self) -> None:
        """Validate the values."""
        if self.method not in (TEACHER_METHOD, PROJECTION_METHOD):
            raise RolecastError(
                f"method must be {TEACHER_METHOD} or {PROJECTION_METHOD}, got {self.method!r}."
            )
        if self.k < 1:
            raise RolecastError(f"k must be at least 1, got {self.k}.")
        if not 0 <= self.alpha < math.inf:
            raise RolecastError(f"alpha must be finite and at least 0, got {self.alpha}.")
        if not 0 <= self.min_confidence <= 1:
            raise RolecastError(f"min_confidence must be in [0, 1], got {self.min_confidence}.")
        if (self.sample_size or 0) < 0:
            raise RolecastError(f"pool must be at least 0 (no limit), got {self.sample_size}.")
        if self.candidate_frame_count < 1:
            raise RolecastError(f"candidates must be at least 1, got {self.candidate_frame_count}.")
        if self.discover and self.predicates is not None:
            raise RolecastError("Pass either predicates= or discover=True, not both.")
