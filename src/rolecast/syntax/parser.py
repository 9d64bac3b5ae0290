"""Parsing with spaCy pipelines, into graphs whose offsets refer to the original text."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from rolecast.data.sentence import Graph, Sentence
from rolecast.errors import RolecastError
from rolecast.syntax.schemes import infer_scheme
from rolecast.text.language import is_english
from rolecast.utils.downloads import resolve_pipeline_directory
from rolecast.utils.logging import track_progress

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

DEFAULT_PARSER = "en_core_web_md"
_BATCH_SIZE = 64
_PROGRESS_BATCH_SIZE = 512
_MAX_VOCABULARY_SIZE = 60_000  # spaCy's vocabulary grows with each new word until it is reloaded
_TREEBANK_QUOTE = re.compile(r"``|''")
_IRREGULAR_WHITESPACE = re.compile(r"^\s|\s\s|[^\S ]")
_WORD_AND_ONE_SPACE = re.compile(r"\S+\s?")
_SENTENCE_TERMINATORS = frozenset(".!?…。")


class Parser:
    """A loaded spaCy pipeline. Use `load_parser` to share one instance per process.

    Args:
        name: The name or directory of the pipeline.

    Attributes:
        name: The name or directory of the pipeline.
        nlp: The spaCy pipeline.
        scheme: The label scheme of its parser.

    Raises:
        RolecastError: If the pipeline cannot be loaded, or has no dependency parser.
    """

    def __init__(self, name: str) -> None:
        """Load the pipeline, and download it if necessary."""
        self.name = name
        self.nlp = _load_pipeline(name)
        self.scheme = infer_scheme(self.nlp.pipe_labels["parser"])

    def parse(self, texts: Sequence[str]) -> list[Graph]:
        """Return the graph of each sentence.

        Args:
            texts: The text of each sentence.
        """
        if len(self.nlp.vocab) > _MAX_VOCABULARY_SIZE:
            self.nlp = _load_pipeline(self.name)
        for_docs, for_offsets = tee(map(self._tokenize, texts))
        with threadpool_limits(1):  # the matrices are too small to benefit from threads
            docs = self.nlp.pipe((doc for doc, _ in for_docs), batch_size=_BATCH_SIZE)
            return [
                doc_to_graph(doc, self.scheme.name, offset_map)
                for doc, (_, offset_map) in zip(docs, for_offsets, strict=True)
            ]

    def parse_n_best(
        self, texts: Sequence[str], best_graphs: Sequence[Graph], beam_width: int
    ) -> Iterator[list[Graph]]:
        """Find alternative trees by beam search.

        Args:
            texts: The text of each sentence.
            best_graphs: The result of `parse` for `texts`, which supplies the tokens.
            beam_width: The maximum number of trees per sentence.

        Yields:
            The graphs of each sentence, most probable first.
        """
        parser: Any = self.nlp.get_pipe("parser")
        disabled = self.nlp.pipe_names[self.nlp.pipe_names.index("parser") :]
        for start in range(0, len(texts), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            tokenized = [self._tokenize(text)[0] for text in texts[batch]]
            with threadpool_limits(1):
                docs = list(self.nlp.pipe(tokenized, disable=disabled))
                beams = parser.beam_parse(docs, beam_width=beam_width)
            for graph, beam in zip(best_graphs[batch], beams, strict=True):
                yield [_replace_arcs(graph, arcs) for _, arcs in parser.moves.get_beam_parses(beam)]

    def _tokenize(self, text: str) -> tuple["Doc", list[int] | None]:
        """Tokenize a normalized copy of `text`, and map its offsets to `text` if they differ."""
        normalized = _TREEBANK_QUOTE.sub('" ', text)
        offset_map = None
        if _IRREGULAR_WHITESPACE.search(normalized):
            words = _WORD_AND_ONE_SPACE.finditer(normalized)
            offset_map = [offset for word in words for offset in range(*word.span())]
            normalized = " ".join(normalized.split())
        doc = self.nlp.make_doc(normalized)
        for token in doc[1:]:
            if normalized[max(token.idx - 2, 0)] not in _SENTENCE_TERMINATORS:
                token.is_sent_start = False
        return doc, offset_map


@cache
def load_parser(name: str) -> Parser:
    """Return a parser, which is cached for the life of the process.

    Args:
        name: The name or directory of a spaCy pipeline.

    Raises:
        RolecastError: If the pipeline cannot be loaded, or has no dependency parser.
    """
    return Parser(name)


def ensure_trees(
    sentences: Sequence[Sentence], parser: str | None, scheme: str | None
) -> list[Sentence]:
    """Give every sentence a tree, all in one label scheme.

    Args:
        sentences: The sentences. Trees in the required scheme are kept, and others are replaced.
        parser: The spaCy pipeline for the sentences that need a parse.
        scheme: The required label scheme, or None to accept any single scheme.

    Returns:
        The sentences with trees, in order.

    Raises:
        RolecastError: If a sentence needs a parse, and `parser` is None or has another scheme.
    """
    schemes = {sentence.graph.scheme if sentence.graph else None for sentence in sentences}
    if None not in schemes and len(schemes) == 1 and scheme in (None, *schemes):
        return list(sentences)
    if parser is None or scheme not in (None, load_parser(parser).scheme.name):
        actual = " and ".join(sorted(f"{name} trees" if name else "no trees" for name in schemes))
        raise RolecastError(
            f"These sentences have {actual}, but {scheme} trees are needed to match the corpus or "
            "model. Provide them as CoNLL-U, or pass parser= with a spaCy pipeline of that scheme."
        )
    pipeline = load_parser(parser)

    def needs_parse(sentence: Sentence) -> bool:
        return not sentence.graph or sentence.graph.scheme != pipeline.scheme.name

    texts = list(dict.fromkeys(sentence.text for sentence in sentences if needs_parse(sentence)))
    starts = range(0, len(texts), _PROGRESS_BATCH_SIZE)
    batches = [texts[start : start + _PROGRESS_BATCH_SIZE] for start in starts]
    graphs: dict[str, Graph] = {}
    for batch in track_progress(batches, "Parsing") if len(batches) > 2 else batches:
        graphs.update(zip(batch, pipeline.parse(batch), strict=True))
    return [
        replace(sentence, graph=graphs[sentence.text]) if needs_parse(sentence) else sentence
        for sentence in sentences
    ]


def require_english(texts: Iterable[str]) -> None:
    """Check that texts suit the default parser, when the caller has named none.

    Args:
        texts: The texts to be parsed.

    Raises:
        RolecastError: If the texts do not look like English.
    """
    if not is_english(texts):
        raise RolecastError(
            "These sentences do not look like English. Pass parser= with a spaCy pipeline for "
            "their language, or provide everything as CoNLL-U. If they are English, pass "
            f"parser={DEFAULT_PARSER}."
        )


@cache
def compute_parser_identity(name: str) -> str:
    """Return a pipeline's name, version and weights hash, without loading it.

    Args:
        name: The name or directory of a spaCy pipeline.
    """
    directory = resolve_pipeline_directory(name)
    metadata = _read_metadata(directory)
    digest = hashlib.sha256((directory / "config.cfg").read_bytes())
    for weights_path in sorted(directory.glob("*/model")):
        digest.update(weights_path.read_bytes())
    return f"{metadata['lang']}_{metadata['name']}-{metadata['version']}-{digest.hexdigest()[:8]}"


def get_parser_language(name: str) -> str:
    """Return a pipeline's language code, without loading it.

    Args:
        name: The name or directory of a spaCy pipeline.
    """
    return str(_read_metadata(resolve_pipeline_directory(name))["lang"])


def resolve_parser_name(name: str | None) -> str | None:
    """Return a pipeline name that is valid in any working directory.

    Args:
        name: A directory, which is made absolute, or a package name or None, which is unchanged.
    """
    return str(Path(name).resolve()) if name and Path(name).is_dir() else name


def doc_to_graph(doc: "Doc", scheme: str, offset_map: Sequence[int] | None = None) -> Graph:
    """Return the graph of a parsed spaCy document.

    Args:
        doc: The document.
        scheme: The name of its label scheme.
        offset_map: For each character of `doc`, its offset in the original text, if they differ.
    """
    columns: list[Any] = ["IDX", "LENGTH", "HEAD", "LEMMA", "ORTH", "POS", "TAG", "MORPH", "DEP"]
    table = doc.to_array(columns).reshape(-1, len(columns)).T
    starts, lengths, head_offsets = table[:3].view(np.int64).tolist()
    lemmas, forms, pos, tags, morphs, relations = table[3:].tolist()
    spans = [(start, start + length) for start, length in zip(starts, lengths, strict=True)]
    if offset_map is not None:
        spans = [(offset_map[start], offset_map[end - 1] + 1) for start, end in spans]
    get_string = doc.vocab.strings.__getitem__
    return Graph(
        scheme,
        spans,
        lemmas=[get_string(lemma or form) for lemma, form in zip(lemmas, forms, strict=True)],
        pos=list(map(get_string, pos)),
        tags=list(map(get_string, tags)),
        morphs=list(map(get_string, morphs)),
        heads=[token + offset if offset else -1 for token, offset in enumerate(head_offsets)],
        relations=list(map(get_string, relations)),
    )


def _load_pipeline(name: str) -> "Language":
    import spacy
    from thinc.api import NumpyOps

    directory = resolve_pipeline_directory(name)
    # The string store is slow to load. Only the lemmatizers of other pipelines need it.
    excluded = ["ner", "senter", "strings"] if name == DEFAULT_PARSER else ["ner", "senter"]
    try:
        nlp = spacy.load(directory, exclude=excluded)
    except Exception as error:  # spaCy and its plugins share no narrower exception class
        if packages := _find_missing_packages(directory):
            raise RolecastError(
                f"The spaCy pipeline {name} needs further packages. "
                f"Run: pip install {' '.join(map(shlex.quote, packages))}"
            ) from error
        reason = str(error).strip().partition("\n")[0]
        raise RolecastError(
            f"The spaCy pipeline {name} cannot be loaded: {reason} Install it again, or pass "
            "parser= to choose another."
        ) from error
    if "parser" not in nlp.pipe_names:
        raise RolecastError(
            f"The spaCy pipeline {name} has no dependency parser. Choose one that has, such as "
            f"{DEFAULT_PARSER}."
        )
    # NumPy's matrix product is much faster than the BLIS build that Thinc selects.
    ops = NumpyOps(use_blis=False)
    for _, component in nlp.pipeline:
        if hasattr(model := getattr(component, "model", None), "walk"):
            for layer in model.walk():  # type: ignore[union-attr]
                layer.ops = ops
    return nlp


def _read_metadata(directory: Path) -> Any:
    return json.loads((directory / "meta.json").read_bytes())


def _find_missing_packages(directory: Path) -> list[str]:
    from importlib.metadata import distributions

    try:
        requirements: list[str] = _read_metadata(directory)["requirements"]
    except (OSError, ValueError, LookupError):
        return []
    return [
        requirement
        for requirement in requirements
        if not any(distributions(name=re.split(r"[^\w.-]", requirement)[0]))
    ]


def _replace_arcs(graph: Graph, arcs: Iterable[tuple[int, int, str]]) -> Graph:
    heads, relations = [-1] * len(graph), ["ROOT"] * len(graph)
    for head, dependent, label in arcs:
        if head != dependent:
            # spaCy appends "||" and a second label to an arc that it lifted for projectivity.
            heads[dependent], relations[dependent] = head, label.partition("||")[0]
    return replace(graph, heads=heads, relations=relations)
