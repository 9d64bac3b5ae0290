"""Training of the bundled reference model, over the frozen English encoder."""

import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor
from torch.nn import functional

from rolecast.experiments.coreference_data import (
    GoldAnaphor,
    GoldDocument,
    overlaps_any,
    read_gold_documents,
)
from rolecast.labelers.encoder.backbone import EncodeFunction
from rolecast.labelers.encoder.bundled import load_bundled_base
from rolecast.labelers.encoder.windows import Window
from rolecast.postprocessing.anaphors import Anaphor, parse_anaphor
from rolecast.postprocessing.antecedent_ranking import (
    ENCODER_RANKER,
    REFERENCES_DIRECTORY,
    SURFACE_RANKER,
    Ranker,
    get_ranker_path,
    pool_mentions,
)
from rolecast.postprocessing.antecedents import MAX_CANDIDATES, Candidate, Discourse
from rolecast.postprocessing.documents import Document, Segment
from rolecast.postprocessing.word_statistics import NameLexicon
from rolecast.pretraining.name_lexicon import build_name_lexicon
from rolecast.text.segmentation import iter_sentence_spans
from rolecast.utils.arrays import FloatArray
from rolecast.utils.files import write_directory

_MIN_LEFT_CONTEXT_WORDS = 56
_ARTICLE = re.compile(r"<doc[^\n]*\n(.*?)</doc>", re.DOTALL)


@dataclass(frozen=True)
class RankerConfig:
    """The hyperparameters of a ranker."""

    member_count: int = 4
    hidden_size: int = 64
    pair_size: int = 64
    epochs: int = 4
    batch_size: int = 64
    learning_rate: float = 4e-3
    weight_decay: float = 0.1
    feature_dropout: float = 0.05
    vector_dropout: float = 0.5


@dataclass
class Example:
    """An anaphor with its candidates.

    Attributes:
        anaphor: The anaphor.
        candidates: Its candidate antecedents.
        features: A row for "none" and for each candidate.
        is_correct: For each row, whether the annotation allows it.
        weight: The weight of its loss.
        window: The words that an encoder reads, with the offset of their text in the document.
    """

    anaphor: Anaphor
    candidates: list[Candidate]
    features: FloatArray
    is_correct: list[bool]
    weight: float
    window: tuple[Window, int]


def build_reference_model(data_directory: Path) -> None:
    """Train the word statistics and the rankers, and write them into the package.

    Args:
        data_directory: The directory of `coreference/{gap,gum}-train.jsonl.gz`, and of
            WikiExtractor's output in `text/wikipedia-{0,1,2}.txt.gz`.
    """
    texts = (
        text
        for path in sorted(data_directory.glob("text/wikipedia-[012].txt.gz"))
        for text in _ARTICLE.findall(gzip.decompress(path.read_bytes()).decode())
    )
    splits = [
        read_gold_documents(data_directory / "coreference", f"{name}-train")
        for name in ("gap", "gum")
    ]
    with write_directory(REFERENCES_DIRECTORY, "model") as directory:
        build_name_lexicon(texts).save(directory)
        lexicon = NameLexicon.load(directory)
        documents = [
            list(iter_examples(document, lexicon)) for split in splits for document in split
        ]
        examples = [example for document in documents for example in document]
        ranker = fit_ranker(examples, None, RankerConfig(epochs=10))
        _save_ranker(ranker, get_ranker_path(directory, SURFACE_RANKER))
        encode = load_bundled_base(ENCODER_RANKER).backbone.encode
        pairs = [pair for document in documents for pair in embed_examples(document, encode)]
        examples, vectors = [example for example, _ in pairs], [array for _, array in pairs]
        ranker = fit_ranker(examples, vectors, RankerConfig())
        _save_ranker(ranker, get_ranker_path(directory, ENCODER_RANKER))


def _save_ranker(ranker: Ranker, path: Path) -> None:
    save_file({name: array.astype(np.float16) for name, array in ranker.weights.items()}, path)


def iter_examples(gold: GoldDocument, lexicon: NameLexicon) -> Iterator[Example]:
    """Extract the features of a document's annotated anaphors, as inference would.

    Args:
        gold: The document.
        lexicon: The word statistics.

    Yields:
        An example for each anaphor that has a candidate, in text order.
    """
    document = Document()
    for start, end in iter_sentence_spans(gold.text, Counter()):
        document.append(Segment(start, gold.text[start:end]))
        discourse = Discourse(document, lexicon)
        for mention in gold.anaphors:
            if not start <= mention.span[0] < mention.span[1] <= end:
                continue
            anaphor = parse_anaphor(gold.text[slice(*mention.span)], mention.span[0])
            if anaphor and (candidates := discourse.list_candidates(anaphor)):
                yield Example(
                    anaphor,
                    candidates,
                    discourse.extract_features(anaphor, candidates),
                    _mark_correct_rows(mention, candidates),
                    1 if anaphor.kind else 0.3,
                    discourse.build_window(anaphor),
                )


def _mark_correct_rows(gold: GoldAnaphor, candidates: list[Candidate]) -> list[bool]:
    def match_entities(spans: list[tuple[int, int]]) -> list[bool]:
        entities = {
            full_name.words
            for name, full_name in candidates
            if overlaps_any(name[:2], spans) or overlaps_any(full_name[:2], spans)
        }
        return [candidate.full_name.words in entities for candidate in candidates]

    if gold.wrong_names and not gold.names:  # GAP says only which names are wrong.
        return [True, *(not is_wrong for is_wrong in match_entities(gold.wrong_names))]
    is_correct = match_entities(gold.names)
    return [not any(is_correct), *is_correct]


def embed_examples(
    examples: list[Example], encode: EncodeFunction
) -> Iterator[tuple[Example, FloatArray]]:
    """Encode the mentions of one document. Nearby anaphors share a window, which saves time.

    Args:
        examples: The document's examples, in text order.
        encode: The encoder.

    Yields:
        Each example with the result of `pool_mentions`, except for phrases outside the windows.
    """
    window, origin = Window("", []), 0
    for example in reversed(examples):
        start = example.anaphor.start - origin
        left_count = window.find_overlapping_words((start, start + 1)).start
        is_covered = bool(window.words) and start >= window.words[0][0]
        is_at_start = is_covered and origin + window.words[0][0] == _get_window_start(example)
        if left_count < _MIN_LEFT_CONTEXT_WORDS and not is_at_start and not example.anaphor.noun:
            window, origin = (
                Window(example.window[0].text, example.window[0].words),
                example.window[1],
            )
            encode([window])
        elif left_count < _MIN_LEFT_CONTEXT_WORDS / 2 and not is_at_start:
            continue
        yield example, pool_mentions(window, origin, example.anaphor, example.candidates)


def _get_window_start(example: Example) -> int:
    window, origin = example.window
    return origin + window.words[0][0]


def fit_ranker(
    examples: Sequence[Example], vectors: Sequence[FloatArray] | None, config: RankerConfig
) -> Ranker:
    """Maximize the total probability of each example's correct rows.

    Args:
        examples: The training examples.
        vectors: The mention embeddings of each example, or None to train without an encoder.
        config: The hyperparameters.

    Returns:
        The ranker.
    """
    torch.manual_seed(0)
    parameters = _initialize_parameters(
        examples[0].features.shape[1], vectors[0].shape[1] if vectors else 0, config
    )
    optimizer = torch.optim.AdamW(parameters.values(), weight_decay=config.weight_decay, fused=True)
    batches = [
        batch.tolist()
        for _ in range(config.epochs)
        for batch in torch.split(torch.randperm(len(examples)), config.batch_size)
    ]
    for step, indices in enumerate(batches):
        progress = step / len(batches)
        optimizer.param_groups[0]["lr"] = config.learning_rate * min(20 * progress, 1 - progress)
        batch = [examples[index] for index in indices]
        batch_vectors = [vectors[index] for index in indices] if vectors else None
        optimizer.zero_grad()
        _compute_loss(parameters, batch, batch_vectors, config).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
    scales = _get_scales(vectors[0].shape[1] if vectors else 1)
    return Ranker(
        {name: (value * scales.get(name, 1)).detach().numpy() for name, value in parameters.items()}
    )


def _get_scales(vector_size: int) -> dict[str, float]:
    """Return factors that slow the weights on embeddings, which would overfit first."""
    scale = vector_size**-0.5
    return {
        "key": 2.5 * scale,
        "query": 2.5 * scale,
        "mention": scale,
        "similarity": 2 * scale,
        "pairs": 0.4,
    }


def _initialize_parameters(
    feature_count: int, vector_size: int, config: RankerConfig
) -> dict[str, Tensor]:
    shapes = {
        "features": (feature_count, config.hidden_size),
        "bias": (1, config.hidden_size),
        "linear": (feature_count, 1),
        "output": (config.hidden_size, 1),
    }
    if vector_size:
        shapes |= {
            "key": (vector_size, config.pair_size),
            "query": (vector_size, config.pair_size),
            "pairs": (config.pair_size, config.hidden_size),
            "mention": (vector_size, config.hidden_size),
            "similarity": (vector_size, 1),
        }
    return {
        name: (0.05 * torch.randn(config.member_count, *shape)).requires_grad_()
        for name, shape in shapes.items()
    }


def _compute_loss(
    parameters: dict[str, Tensor],
    batch: list[Example],
    batch_vectors: list[FloatArray] | None,
    config: RankerConfig,
) -> Tensor:
    """Score the rows of all examples without padding, as `Ranker.predict` scores those of one."""
    counts = torch.tensor([len(example.features) for example in batch])
    features = torch.from_numpy(np.concatenate([example.features for example in batch]))
    features = functional.dropout(features, config.feature_dropout)
    hidden = _project(features, parameters["features"]) + parameters["bias"]
    linear = _project(features, parameters["linear"])
    if batch_vectors:
        vectors = torch.from_numpy(np.concatenate(batch_vectors))
        weights = {
            name: scale * parameters[name] for name, scale in _get_scales(vectors.shape[1]).items()
        }
        first_rows = counts.cumsum(0) - counts
        products = vectors * vectors[first_rows].repeat_interleave(counts, 0)
        vectors = functional.dropout(vectors, config.vector_dropout)
        queries = _project(vectors[first_rows], weights["query"]).repeat_interleave(counts, 1)
        pairs = _project(vectors, weights["key"]) * queries
        hidden = hidden + pairs @ weights["pairs"] + _project(vectors, weights["mention"])
        linear = linear + _project(products, weights["similarity"])
    is_row = torch.arange(MAX_CANDIDATES + 1) < counts[:, None]
    scores = torch.full((config.member_count, *is_row.shape), -1e4)
    scores[:, is_row] = (hidden.relu() @ parameters["output"] + linear)[:, :, 0]
    is_correct = torch.zeros_like(is_row)
    is_correct[is_row] = torch.tensor([flag for example in batch for flag in example.is_correct])
    losses = scores.logsumexp(2) - scores.masked_fill(~is_correct, -1e4).logsumexp(2)
    return (losses * torch.tensor([example.weight for example in batch])).mean()


def _project(inputs: Tensor, weights: Tensor) -> Tensor:
    """Apply every member's weights in one matrix product."""
    return torch.einsum("ri,mio->mro", inputs, weights)
