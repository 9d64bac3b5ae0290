"""The data splits of the benchmarks. They depend on hashes of the text, not on file order."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

from rolecast.data.sentence import Annotation, Sentence, compute_text_key
from rolecast.errors import RolecastError, make_file_error
from rolecast.experiments.config import DEFAULT_DATA_DIRECTORY
from rolecast.formats import read

DOMAIN_SETS = ("wet-lab", "phee", "materials", "crude-oil", "wiki-events", "causal-news")
DOMAIN_SIZES = (10, 50, 200)
TYPED_FRAME_COUNT, TYPED_SEEDS_PER_FRAME = 5, 3

_PARTS = ("train", "dev", "test")
_NARROW_VERB_COUNT = 100
_MIN_NARROW_TEST_ANNOTATIONS = 8
_UNKNOWN_VERB_INTERVAL = 5


@dataclass(slots=True)
class Split:
    """A benchmark's data. Splits share their sentences, so copy one before modifying it.

    Attributes:
        seeds: The training sentences.
        dev: The sentences on which settings are chosen.
        test: The sentences on which results are reported.
    """

    seeds: list[Sentence]
    dev: list[Sentence]
    test: list[Sentence]


@dataclass(slots=True)
class DomainSplit(Split):
    """A split of the domain benchmark, whose sentences are fully annotated.

    Attributes:
        hidden: The training sentences that are not seeds, with their gold labels.
    """

    hidden: list[Sentence]

    @property
    def pool(self) -> list[Sentence]:
        """The sentences of `hidden` as plain text."""
        return [Sentence(sentence.text, sentence.id) for sentence in self.hidden]


def few_seeds(benchmark: str, seeds_per_verb: int, draw: int, *, pos: str = "VERB") -> Split:
    """Load a few-seeds benchmark: FrameNet's exemplars, split 60/30/10 by a hash of their text.

    Args:
        benchmark: `"wide"` for all verbs, or `"narrow"` for 100 random verbs that are frequent in
            the test part.
        seeds_per_verb: The maximum number of seeds of each verb. A draw's seeds for n are a subset
            of its seeds for n + 1.
        draw: The random seed of the split.
        pos: The part of speech of the targets.

    Returns:
        Seeds from the train part, and the dev and test annotations of the verbs that have seeds.
        Each sentence has one annotation.

    Raises:
        RolecastError: If `benchmark` is unknown or `seeds_per_verb` is less than 1.
    """
    if benchmark not in ("wide", "narrow"):
        raise RolecastError(f"benchmark must be wide or narrow, got '{benchmark}'.")
    if seeds_per_verb < 1:
        raise RolecastError(f"seeds_per_verb must be at least 1, got {seeds_per_verb}.")
    parts = _partition_exemplars(pos)
    candidates = defaultdict(list)
    for sentence in parts["train"]:
        candidates[get_lemma(sentence)].append(sentence)
    verbs = set(candidates)
    if benchmark == "narrow":
        test_counts = Counter(map(get_lemma, parts["test"]))
        eligible = [verb for verb in verbs if test_counts[verb] >= _MIN_NARROW_TEST_ANNOTATIONS]
        eligible.sort(key=lambda verb: compute_shuffle_key(draw, verb))
        verbs = set(eligible[:_NARROW_VERB_COUNT])
    seeds = []
    for verb in sorted(verbs):
        seeds += shuffle_sentences(candidates[verb], draw, salt=verb)[:seeds_per_verb]
    dev = [sentence for sentence in parts["dev"] if get_lemma(sentence) in verbs]
    test = [sentence for sentence in parts["test"] if get_lemma(sentence) in verbs]
    return Split(seeds, dev, test)


def load_unknown_verb_split() -> Split:
    """Load the split of the paper's section 6.1, where every fifth verb by frequency is unknown.

    Returns:
        The exemplars of the known verbs as seeds, and those of the unknown verbs as dev and test.
        No seed shares its text with a test sentence.
    """
    parts = _partition_exemplars("VERB")
    annotated = parts["train"] + parts["test"]
    counts = Counter(map(get_lemma, annotated))
    by_frequency = sorted(counts, key=lambda verb: (-counts[verb], verb))
    unknown = set(by_frequency[_UNKNOWN_VERB_INTERVAL - 1 :: _UNKNOWN_VERB_INTERVAL])
    dev = [sentence for sentence in parts["dev"] if get_lemma(sentence) in unknown]
    test = [sentence for sentence in annotated if get_lemma(sentence) in unknown]
    test_keys = {compute_text_key(sentence.text) for sentence in test}
    seeds = [
        sentence
        for sentence in annotated
        if get_lemma(sentence) not in unknown and compute_text_key(sentence.text) not in test_keys
    ]
    return Split(seeds, dev, test)


def load_domain_split(
    name: str, size: int, draw: int, data_directory: str | Path = DEFAULT_DATA_DIRECTORY
) -> DomainSplit:
    """Load a split of the domain benchmark.

    Args:
        name: One of `DOMAIN_SETS`.
        size: The number of seed sentences with events. The seeds are the shortest prefix of the
            shuffled training sentences that has that many, so they include sentences without.
        draw: The random seed of the split. Dev and test are the same in every draw.
        data_directory: The directory of the benchmark data.

    Returns:
        The split. Every part is shuffled, so its first sentences are a random sample.

    Raises:
        RolecastError: If the data is missing.
    """
    parts = _load_domain(Path(data_directory, "domains").resolve(), name)
    train = shuffle_sentences(parts.seeds, draw)
    prefix_lengths = [0, *(end for end, sentence in enumerate(train, 1) if sentence.annotations)]
    end = prefix_lengths[size] if size < len(prefix_lengths) else len(train)
    return DomainSplit(train[:end], parts.dev, parts.test, hidden=train[end:])


def load_typed_split(
    name: str,
    draw: int,
    data_directory: str | Path = DEFAULT_DATA_DIRECTORY,
    *,
    frames: Sequence[str] = (),
    seeds_per_frame: int = TYPED_SEEDS_PER_FRAME,
) -> Split:
    """Load a split of the typed-seeds benchmark.

    Args:
        name: One of `DOMAIN_SETS`.
        draw: The random seed of the split. Dev and test are the same in every draw.
        data_directory: The directory of the benchmark data.
        frames: The frames to learn. By default, the `TYPED_FRAME_COUNT` most frequent in training.
        seeds_per_frame: The number of seeds of each frame.

    Returns:
        Seeds with one annotation each and without `all_targets`. Dev and test are those of the
        domain benchmark without the annotations of other frames.

    Raises:
        RolecastError: If the data is missing.
    """
    parts = _load_domain(Path(data_directory, "domains").resolve(), name)
    candidates = defaultdict(list)
    for sentence in parts.seeds:
        for annotation in sentence.annotations:
            seed = replace(sentence, annotations=[annotation], all_targets=False)
            candidates[annotation.frame].append(seed)
    by_frequency = sorted(candidates, key=lambda frame: (-len(candidates[frame]), frame))
    selected_frames = frames or by_frequency[:TYPED_FRAME_COUNT]

    def compute_key(seed: Sentence) -> bytes:
        return compute_shuffle_key(draw, f"{seed.text} {seed.annotations[0].target}")

    def remove_other_frames(sentence: Sentence) -> Sentence:
        kept = [item for item in sentence.annotations if item.frame in selected_frames]
        return replace(sentence, annotations=kept)

    seeds = [
        seed
        for frame in selected_frames
        for seed in sorted(candidates[frame], key=compute_key)[:seeds_per_frame]
    ]
    dev, test = (list(map(remove_other_frames, part)) for part in (parts.dev, parts.test))
    return Split(seeds, dev, test)


def split_by_text(sentences: Iterable[Sentence]) -> Split:
    """Split any annotated data 60/30/10 by a hash of its text.

    Args:
        sentences: The annotated sentences.

    Returns:
        One sentence for each annotation. The seeds are the whole train part.
    """
    parts: dict[str, list[Sentence]] = {part: [] for part in _PARTS}
    for sentence in sentences:
        parts[assign_part(sentence.text)] += [
            replace(sentence, annotations=[annotation], all_targets=False)
            for annotation in sentence.annotations
        ]
    return Split(*parts.values())


def sample_seeds_per_unit(split: Split, seed_count: int, draw: int) -> Split:
    """Reduce a split to a few seeds for each lexical unit.

    Args:
        split: A split with one annotation per sentence.
        seed_count: The maximum number of seeds of each lexical unit.
        draw: The random seed.

    Returns:
        The sampled seeds, and the dev and test annotations of their lexical units. Every annotation
        has an overt role.
    """
    by_unit = defaultdict(list)
    for sentence in split.seeds:
        if sentence.annotations[0].overt_roles:
            by_unit[_get_lexical_unit(sentence)].append(sentence)
    rng = random.Random(draw)
    seeds = []
    for candidates in by_unit.values():
        seeds += rng.sample(candidates, min(len(candidates), seed_count))

    def is_scored(sentence: Sentence) -> bool:
        return _get_lexical_unit(sentence) in by_unit and bool(sentence.annotations[0].overt_roles)

    return Split(seeds, list(filter(is_scored, split.dev)), list(filter(is_scored, split.test)))


def load_verb_exemplars() -> list[Sentence]:
    """Load FrameNet's exemplars of single-word verbs.

    Returns:
        The exemplars of all three parts, with one annotation each.
    """
    return [sentence for part in _partition_exemplars("VERB").values() for sentence in part]


@cache
def load_test_texts() -> list[Sentence]:
    """Load the FrameNet sentences that every pool must exclude.

    Returns:
        Each distinct text of the test part, without annotations.
    """
    sentences = chain(_load_exemplars(), read("framenet:1.7:fulltext"))
    texts = dict.fromkeys(sentence.text for sentence in sentences)
    return [Sentence(text) for text in texts if assign_part(text) == "test"]


@cache
def load_labeled_pool() -> list[Sentence]:
    """Load the FrameNet pool with its gold labels, against which pseudo-labels are scored.

    Returns:
        Each distinct sentence outside the test part. None has `all_targets` set, so a pseudo-label
        is scored only where its target has a gold annotation.
    """
    by_text: dict[str, Sentence] = {}
    for sentence in chain(_load_exemplars(), *(read(f"framenet:1.7:{part}") for part in _PARTS)):
        if assign_part(sentence.text) == "test":
            continue
        merged = by_text.setdefault(sentence.text, Sentence(sentence.text, sentence.id))
        targets = {annotation.target for annotation in merged.annotations}
        merged.annotations += [
            annotation
            for annotation in sentence.annotations
            if annotation.target not in targets and not annotation.roles_unknown
        ]
    return list(by_text.values())


def assign_part(text: str) -> str:
    """Assign a text to a part of the 60/30/10 split.

    Args:
        text: The text of a sentence.

    Returns:
        `"train"`, `"dev"` or `"test"`.
    """
    bucket = compute_text_key(text) % 10
    return "train" if bucket < 6 else "dev" if bucket < 9 else "test"


def get_lemma(sentence: Sentence) -> str:
    """Get the target lemma of a single-annotation sentence.

    Args:
        sentence: A sentence with at least one annotation.

    Returns:
        The lemma of its first annotation, or an empty string if it has none.
    """
    return sentence.annotations[0].lemma or ""


def compute_shuffle_key(draw: int, name: str) -> bytes:
    """Compute a pseudorandom sort key that is independent of library versions and input order.

    Args:
        draw: The random seed.
        name: The string that identifies the sorted item.

    Returns:
        The sort key.
    """
    return hashlib.blake2b(f"{draw} {name}".encode(), digest_size=8).digest()


def shuffle_sentences(
    sentences: Iterable[Sentence], draw: int = 0, salt: str = ""
) -> list[Sentence]:
    """Shuffle sentences by a hash of their text.

    Args:
        sentences: The sentences.
        draw: The random seed.
        salt: A prefix for the hashed text, which makes the orders of different groups independent.

    Returns:
        A new list.
    """
    return sorted(sentences, key=lambda sentence: compute_shuffle_key(draw, salt + sentence.text))


def require_data_file(path: Path) -> Path:
    """Check that a file of the benchmark data exists.

    Args:
        path: The file.

    Returns:
        `path`.

    Raises:
        RolecastError: If it does not exist.
    """
    if not path.exists():
        raise make_file_error(
            path,
            None,
            "this benchmark's data is missing. Pass the directory that holds it as data_folder=; "
            "docs/evaluation.md lists the files.",
        )
    return path


@cache
def _load_exemplars() -> list[Sentence]:
    return list(read("framenet:1.7:exemplars"))


@cache
def _partition_exemplars(pos: str) -> dict[str, list[Sentence]]:
    """Return the distinct eligible exemplars of each part, with one annotation per sentence."""
    parts: dict[str, list[Sentence]] = {part: [] for part in _PARTS}
    seen = set()
    for sentence in _load_exemplars():
        for annotation in sentence.annotations:
            if not _is_eligible(sentence, annotation, pos):
                continue
            # The text before the target identifies it even in a duplicate with other spacing.
            prefix = sentence.text[: annotation.target[0][0]]
            key = compute_text_key(sentence.text), compute_text_key(prefix)
            if key not in seen:
                seen.add(key)
                exemplar = replace(sentence, annotations=[annotation], all_targets=False)
                parts[assign_part(sentence.text)].append(exemplar)
    return parts


def _is_eligible(sentence: Sentence, annotation: Annotation, pos: str) -> bool:
    return (
        annotation.pos == pos
        and len((annotation.lemma or "").split()) == 1
        and len(sentence.words(annotation.target).split()) == 1
        and not annotation.roles_unknown
        and bool(annotation.overt_roles)
    )


def _get_lexical_unit(sentence: Sentence) -> tuple[str, str]:
    return get_lemma(sentence), sentence.annotations[0].frame


@cache
def _load_domain(directory: Path, name: str) -> Split:
    """Load a domain without duplicates, and without training sentences that are in dev or test."""

    def read_distinct(part: str) -> dict[int, Sentence]:
        by_key: dict[int, Sentence] = {}
        for sentence in read(require_data_file(directory / f"{name}-{part}.jsonl.gz")):
            by_key.setdefault(compute_text_key(sentence.text), sentence)
        return by_key

    train, dev, test = map(read_distinct, _PARTS)
    seeds = [sentence for key, sentence in train.items() if key not in dev and key not in test]
    return Split(seeds, shuffle_sentences(dev.values()), shuffle_sentences(test.values()))
