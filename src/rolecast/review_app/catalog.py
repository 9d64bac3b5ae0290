"""Autocompletion and descriptions of frames and roles."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from os.path import commonprefix
from typing import Any

from rolecast.data.inventory import Frame, Inventory, RoleType, collect_core_types
from rolecast.data.sentence import Annotation, Role, Sentence
from rolecast.review_app.index import Label, ReviewIndex
from rolecast.review_app.items import SEED_STATUSES, STATUSES
from rolecast.training.lemma_matching import lemmatize_text

_MAX_COMPLETIONS = 40
_MIN_WORD_QUERY_LENGTH = 3
_MIN_NAME_SIMILARITY = 0.8
# A word matches a lexical unit in any language if they differ only in suffixes of these lengths.
_MIN_STEM_LENGTH = 4
_MAX_WORD_SUFFIX_LENGTH = 3
_MAX_LEMMA_SUFFIX_LENGTH = 2


class FrameCatalog:
    """The frames and roles of an inventory, together with those that the review uses.

    Attributes:
        used_frames: The frames of all seeds and suggestions.
    """

    def __init__(self, inventory: Inventory | None) -> None:
        """Create a catalog with no labels in use.

        Args:
            inventory: The frame inventory, if any.
        """
        self._inventory = inventory or {}
        self._used_labels: set[Label] = set()
        self.used_frames: set[str] = set()
        self._core_types = collect_core_types([], inventory)  # by frame and role

    def set_used_labels(self, labels: set[Label]) -> None:
        """Set the frames and roles that the review uses.

        Args:
            labels: The labels of all seeds and suggestions.
        """
        if labels == self._used_labels:
            return
        annotations = [
            Annotation(frame, (), (Role(role, ((0, 1),)),) if role else ())
            for frame, role in sorted(labels)
        ]
        self._core_types = collect_core_types([Sentence("", "", annotations)], self._inventory)
        self._used_labels = labels
        self.used_frames = {frame for frame, _ in labels}

    def describe_frame(self, name: str) -> dict[str, Any]:
        """Describe a frame for the side panel.

        Args:
            name: The frame's name, which may be unknown.

        Returns:
            JSON with the frame's definition and roles. `inInventory` is None without an
            inventory, and `similarName` is a known name that an unknown one may be a typo of.
        """
        frame = self._inventory.get(name, Frame())
        roles: list[dict[str, Any]] = [
            {
                "name": role,
                "isCore": core_type.startswith("Core"),
                "definition": frame.roles.get(role, RoleType()).definition,
                "inInventory": role in frame.roles,
            }
            for role, core_type in self._core_types.get(name, {}).items()
        ]
        roles.sort(key=lambda role: (not role["isCore"], role["name"]))
        known_names = self._inventory or self._core_types
        is_unknown = name and name not in known_names
        return {
            "name": name,
            "definition": frame.definition,
            "roles": roles,
            "inInventory": name in self._inventory if self._inventory else None,
            "similarName": _find_similar_name(name, known_names) if is_unknown else None,
        }

    def complete_frame(
        self, query: str, word: str, lemma: str, index: ReviewIndex
    ) -> list[dict[str, Any]]:
        """List the frames that match a query by name or as a word, the likeliest first.

        Args:
            query: The text typed in the frame field.
            word: The target's words.
            lemma: The target's lemma, or "".
            index: The review's index, which knows the frames that are in use for a word.

        Returns:
            JSON with each frame's name and definition, and whether it is likely.
        """
        likely_frames = index.find_frames_by_lemma([word, lemma], SEED_STATUSES)
        likely_frames += self._find_evoked_frames(word.casefold(), lemma.casefold())
        query = _normalize_name(query)
        word_matches = self._search_by_word(query, index)
        names = [
            name
            for name in self._core_types
            if query in _normalize_name(name) or name in word_matches
        ]
        names.sort(
            key=lambda name: (
                _normalize_name(name) != query,
                likely_frames.index(name) if name in likely_frames else len(likely_frames),
                query not in _normalize_name(name) and not word_matches[name],
                name not in self.used_frames,
                not _normalize_name(name).startswith(query),
                name,
            )
        )
        return [
            {
                "name": name,
                "definition": self._inventory.get(name, Frame()).definition,
                "isLikely": name in likely_frames,
            }
            for name in names[:_MAX_COMPLETIONS]
        ]

    def _search_by_word(self, word: str, index: ReviewIndex) -> dict[str, bool]:
        """Map the frames that `word` evokes to True, and those that only mention it to False."""
        if len(word) < _MIN_WORD_QUERY_LENGTH:
            return {}
        lemma = " ".join(lemmatize_text(word, "en")) or word
        pattern = re.compile(rf"\b({re.escape(word)}|{re.escape(lemma)})", re.IGNORECASE)
        matches = {}
        for name in self._core_types:
            definition = self._inventory.get(name, Frame()).definition
            if pattern.search(f"{_normalize_name(name)} {definition}"):
                matches[name] = False
        evoked_frames = index.find_frames_by_lemma([word, lemma], STATUSES)
        return matches | dict.fromkeys(evoked_frames + self._find_evoked_frames(word, lemma), True)

    def _find_evoked_frames(self, word: str, lemma: str) -> list[str]:
        """Look up the lemma, the word's English lemma, the word, and lemmas with its stem."""
        if not (word and self._frames_by_lemma):
            return []
        lemmas = [lemma, " ".join(lemmatize_text(word, "en")), word]
        lemmas += sorted(other for other in self._frames_by_lemma if _has_same_stem(word, other))
        return [frame for other in lemmas for frame in self._frames_by_lemma.get(other, ())]

    @cached_property
    def _frames_by_lemma(self) -> dict[str, list[str]]:
        frames_by_lemma: dict[str, list[str]] = {}
        for name, frame in self._inventory.items():
            for lemma, _ in frame.lexical_units:
                frames_by_lemma.setdefault(lemma.casefold(), []).append(name)
        return frames_by_lemma


def _has_same_stem(word: str, lemma: str) -> bool:
    stem_length = len(commonprefix([word, lemma]))  # noqa: RUF071
    return stem_length >= max(
        _MIN_STEM_LENGTH, len(word) - _MAX_WORD_SUFFIX_LENGTH, len(lemma) - _MAX_LEMMA_SUFFIX_LENGTH
    )


def _normalize_name(name: str) -> str:
    return name.casefold().replace("_", " ").strip()


def _find_similar_name(name: str, known_names: Iterable[str]) -> str | None:
    originals = {_normalize_name(known_name): known_name for known_name in known_names}
    matches = get_close_matches(_normalize_name(name), originals, 1, cutoff=_MIN_NAME_SIMILARITY)
    return originals[matches[0]] if matches else None
