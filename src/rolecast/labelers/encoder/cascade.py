"""The cascade, which skips the encoder for windows that are unlikely to hold a target.

It applies to models with a closed vocabulary. A window with a seed's lemma is always encoded. One
with only synonyms is encoded if a synonym passes three tests of increasing cost: on its FrameNet
frames, on its snippet under the fast encoder, and on its snippet under the model's own encoder. A
snippet is the word with its nearest neighbors.

Every decision depends on one window alone. `benchmarks/cascade.py` measures what is lost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from rolecast.labelers.encoder.components import BaseModel, FrameModel
from rolecast.labelers.encoder.features import TokenFeatures, run_sense_head
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import FloatArray

_CENTER_MARGIN = 2  # `co-founded` may start in a window's center and have its stem outside
_MAX_CACHED_FORMS = 100_000

# The first two tests add a multiple of the synonym score to a similarity with the seeds.
_LEXICAL_SYNONYM_WEIGHT, _MIN_LEXICAL_SCORE = 0.7, 0.62
_FAST_SYNONYM_WEIGHT, _MIN_FAST_SCORE = 0.25, 0.59
_UNLISTED_SIMILARITY = 0.3  # of a word that FrameNet lacks
_CLOSE_SYNONYM_SCORE = 0.75  # from which such a word skips the second test, which may not know it

_FAST_SNIPPET_RADIUS, _SNIPPET_RADIUS = 3, 4  # in words
_SNIPPET_LOGIT_BONUS = 2.0  # offsets the context that a snippet lacks
_MAX_SNIPPET_FRACTION = 0.75  # of a window's words, above which the window is encoded instead


class _Candidate(NamedTuple):
    """A synonym of a seed, in one of a batch of windows."""

    window_index: int
    word_index: int
    synonym_score: float
    is_in_framenet: bool


@dataclass(frozen=True)
class Cascade:
    """Selects the windows that a labeler encodes.

    Attributes:
        base: The labeler's frame-independent weights.
        frame_model: Its frames.
    """

    base: BaseModel
    frame_model: FrameModel

    def select_windows(self, windows: Sequence[Window], centers: Sequence[range]) -> list[bool]:
        """Decide which windows may hold a target.

        Args:
            windows: The windows, which need no `vectors` and get none.
            centers: For each window, the word indices at which a target may start.

        Returns:
            Whether to encode each window. All are encoded if the vocabulary is open, or if the
            model lacks the sense head of a bundled English base.
        """
        if not self.frame_model.identifier.has_closed_vocabulary or self._directions is None:
            return [True] * len(windows)
        is_selected, candidates = list[bool](), list[_Candidate]()
        for window_index, (window, center) in enumerate(zip(windows, centers, strict=True)):
            forms = window.get_forms()
            indices = self._find_admissible_words(forms, center)
            is_selected.append(any(self._has_seed_lemma(forms, index) for index in indices))
            if not is_selected[-1]:
                candidates += self._filter_by_frames(window_index, forms, indices)
        candidates = list(self._filter_by_fast_encoder(windows, candidates))
        snippet_words = [0] * len(windows)
        for window_index, *_ in candidates:
            snippet_words[window_index] += 2 * _SNIPPET_RADIUS + 1
            if snippet_words[window_index] > _MAX_SNIPPET_FRACTION * len(
                windows[window_index].words
            ):
                is_selected[window_index] = True
        candidates = [item for item in candidates if not is_selected[item.window_index]]
        for candidate in self._filter_by_own_encoder(windows, candidates):
            is_selected[candidate.window_index] = True
        return is_selected

    def _find_admissible_words(self, forms: Sequence[str], center: range) -> list[int]:
        by_form, indices = self._is_admissible_by_form, []
        if len(by_form) > _MAX_CACHED_FORMS:
            by_form.clear()
        for index in range(center.start, min(center.stop + _CENTER_MARGIN, len(forms))):
            form = forms[index]
            if (is_admissible := by_form.get(form)) is None:
                is_admissible = by_form[form] = self.frame_model.identifier.is_admissible(form)
            if is_admissible:
                indices.append(index)
        return indices

    def _has_seed_lemma(self, forms: Sequence[str], index: int) -> bool:
        units = self.frame_model.identifier.lexical_units
        return any(units.counts[lemma] for lemma, _ in units.find_matches(forms, index))

    def _filter_by_frames(
        self, window_index: int, forms: Sequence[str], indices: Sequence[int]
    ) -> Iterator[_Candidate]:
        """Yield the synonyms that are close ones, or that have a FrameNet frame like the seeds'."""
        identifier, units = (
            self.frame_model.identifier,
            _load_framenet("fast").identifier.lexical_units,
        )
        for index in indices:
            match = identifier.vocabulary.match_word(
                forms, index, identifier.lexical_units.inflections
            )
            if not (match and match.synonym_scores):
                continue
            score = max(match.synonym_scores.values())
            frames = units.get_frame_counts(
                units.find_exact_lemmas(forms[index : index + match.word_count])
            )
            similarity = max(
                map(self._frame_similarities.__getitem__, frames), default=_UNLISTED_SIMILARITY
            )
            if similarity + _LEXICAL_SYNONYM_WEIGHT * score >= _MIN_LEXICAL_SCORE:
                yield _Candidate(window_index, index, score, bool(frames))

    def _filter_by_fast_encoder(
        self, windows: Sequence[Window], candidates: Sequence[_Candidate]
    ) -> Iterator[_Candidate]:
        fast_base, pending = _load_base("fast"), []
        for candidate in candidates:
            if candidate.is_in_framenet or candidate.synonym_score < _CLOSE_SYNONYM_SCORE:
                pending.append(candidate)
            else:
                yield candidate
        snippets = _encode_snippets(fast_base, windows, pending, _FAST_SNIPPET_RADIUS)
        for candidate, (snippet, index) in zip(pending, snippets, strict=True):
            senses, _ = run_sense_head(fast_base.sense_head, snippet.vectors[index : index + 1])
            (similarity,) = self._compare_with_seeds(senses)
            if similarity + _FAST_SYNONYM_WEIGHT * candidate.synonym_score >= _MIN_FAST_SCORE:
                yield candidate

    def _filter_by_own_encoder(
        self, windows: Sequence[Window], candidates: Sequence[_Candidate]
    ) -> Iterator[_Candidate]:
        base, model = self.base, self.frame_model
        snippets = _encode_snippets(base, windows, candidates, _SNIPPET_RADIUS)
        for candidate, (snippet, index) in zip(candidates, snippets, strict=True):
            matches = model.identifier.find_targets(
                TokenFeatures([snippet], base.sense_head),
                base.similarity_weights[0],
                model.labels,
                logit_bonus=_SNIPPET_LOGIT_BONUS,
            )
            if any(index in match.word_indices for match in matches):
                yield candidate

    def _compare_with_seeds(self, fast_senses: FloatArray) -> list[float]:
        """Return the cosine of each sense's FrameNet logits with the nearest prototype's."""
        assert self._directions is not None
        products = (fast_senses @ self._directions).max(1)
        return list((products / _compute_logit_norms(fast_senses, "fast")).tolist())

    @cached_property
    def _is_admissible_by_form(self) -> dict[str, bool]:
        return {}

    @cached_property
    def _frame_similarities(self) -> dict[str, float]:
        """Each FrameNet frame's similarity with the seeds. Its weights stand in for a sense."""
        similarities = self._compare_with_seeds(_get_frame_weights("fast"))
        return dict(zip(_load_framenet("fast").labels.frames, similarities, strict=True))

    @cached_property
    def _directions(self) -> FloatArray | None:
        """A column per positive prototype: its unit FrameNet logits, as weights on a fast sense.

        The sense embeddings of two base models are not comparable, but their frame logits are.
        """
        prototypes, bias = self.frame_model.identifier.prototypes, "output_bias"
        for name in ("fast", "english"):
            own_bias = self.base.sense_head.get(bias, ())
            if prototypes and np.array_equal(own_bias, _load_base(name).sense_head[bias]):
                senses = prototypes.sums[0][[bool(frame) for _, frame in prototypes.keys]]
                products = _compute_frame_products("fast", name) @ senses.T
                return np.asarray(products / _compute_logit_norms(senses, name))
        return None


def _encode_snippets(
    base: BaseModel, windows: Sequence[Window], candidates: Sequence[_Candidate], radius: int
) -> list[tuple[Window, int]]:
    """Return each candidate's encoded snippet, with the candidate's word index in it."""
    snippets = []
    for window_index, word_index, *_ in candidates:
        window, start = windows[window_index], max(0, word_index - radius)
        snippet = Window(window.text, window.words[start : word_index + radius + 1])
        snippets.append((snippet, word_index - start))
    if snippets:
        base.backbone.encode([snippet for snippet, _ in snippets])
    return snippets


def _compute_logit_norms(senses: FloatArray, base_name: str) -> FloatArray:
    products = _compute_frame_products(base_name, base_name)
    return np.asarray(np.sqrt(np.vecdot(senses @ products, senses)))


@cache
def _compute_frame_products(left_base: str, right_base: str) -> FloatArray:
    """Return M, such that `left @ M @ right` is the dot product of two senses' FrameNet logits."""
    return _get_frame_weights(left_base).T @ _get_frame_weights(right_base)


def _get_frame_weights(base_name: str) -> FloatArray:
    """Return FrameNet's centered weights on a sense embedding, without the bias column."""
    weights = _load_framenet(base_name).identifier.frame_weights[:, :-1]
    return np.asarray(weights - weights.mean(0))


def _load_base(base_name: str) -> BaseModel:
    from rolecast.labelers.encoder.bundled import load_bundled_base  # imports the labeler

    return load_bundled_base(base_name)


@cache
def _load_framenet(base_name: str) -> FrameModel:
    from rolecast.labelers.encoder.bundled import load_bundled_frames  # imports the labeler

    return load_bundled_frames(base_name, "framenet")
