"""The `Model` class, and loading models by path or name."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, cast, get_args

from safetensors import SafetensorError

from rolecast import formats, hub
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError, make_file_error
from rolecast.formats.plain_text import split_long_record
from rolecast.formats.tokens import TOKENS_FIELD
from rolecast.labelers import get_labeler_class
from rolecast.labelers.interface import FrameListingLabeler, Given, Labeler, ParsingLabeler
from rolecast.labelers.predictions import LabelledText, filter_by_confidence, strip_labels
from rolecast.postprocessing import (
    PostprocessingConfig,
    postprocess_sentence,
    postprocess_sentences,
)
from rolecast.postprocessing.documents import Document, Segment
from rolecast.postprocessing.lists import split_lists
from rolecast.text.segmentation import iter_sentence_spans
from rolecast.utils.files import validate_output_directory, verify_directory, write_directory

FORMAT_VERSION = 3
METADATA_FILE = "model.json"
DEFAULT_BATCH_SIZE = 500

Text = str | list[str] | Sentence


@dataclass(repr=False)
class Model:
    """A trained semantic role labeler. Create one with `rolecast.load` or `rolecast.train`.

    Attributes:
        kind: The labeler's name: "encoder", "shared" or "paper".
        labeler: The labeler that makes the predictions.
        splits_lists: Whether each item of a predicted list is a filler of its own.
    """

    kind: str
    labeler: Labeler
    splits_lists: bool = False

    def __repr__(self) -> str:
        return f"<rolecast.Model: {self.kind}>"

    @property
    def frames(self) -> list[str]:
        """The names of the frames that the model can predict, in alphabetical order."""
        return sorted(self.labeler.frames) if isinstance(self.labeler, FrameListingLabeler) else []

    def __call__(
        self, text: Text, *, min_confidence: float = 0, references: bool = True
    ) -> LabelledText:
        """Label one text.

        Args:
            text: A string of any number of sentences, which is never interpreted as a file name,
                or the list of one sentence's tokens.
            min_confidence: Annotations and roles with a lower confidence are omitted.
            references: Whether pronouns, definite phrases and short names get a `referent`.

        Returns:
            The annotations, with offsets into `text`.

        Raises:
            RolecastError: If `text` is not text, or `min_confidence` is not in [0, 1].
        """
        text = _normalize_text(text)
        return next(self.pipe([text], min_confidence=min_confidence, references=references))

    def pipe(
        self,
        texts: Iterable[Text | None],
        *,
        batch_size: int = DEFAULT_BATCH_SIZE,
        min_confidence: float = 0,
        references: bool = True,
    ) -> Iterator[LabelledText]:
        """Label a stream of texts in batches.

        Args:
            texts: Strings of any number of sentences each. Each string is a document. `Sentence`
                objects belong to the documents that `rolecast.read` found them in. A list of
                strings is one sentence's tokens. A missing value, such as NaN, is an empty text.
            batch_size: The number of sentences that are read ahead and labeled together.
            min_confidence: Annotations and roles with a lower confidence are omitted.
            references: Whether pronouns, definite phrases and short names get a `referent`.

        Returns:
            An iterator with one result per text, in input order.

        Raises:
            RolecastError: If a text is not a string, or an option is out of range.
        """
        if batch_size < 1:
            raise RolecastError(f"batch_size must be at least 1, got {batch_size}.")
        if isinstance(texts, str | Sentence):
            texts = [texts]
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            raise RolecastError(f"texts must be one column, got a {type(texts).__name__}.")
        normalized = ("" if _is_missing(text) else _normalize_text(text) for text in texts)
        lookahead, inputs = tee((text, _split_text(text)) for text in normalized)
        sentences = (sentence for _, parts in lookahead for _, sentence in parts)
        predictions = chain.from_iterable(
            self.predict(batch, min_confidence=min_confidence)
            for batch in iter_batches(sentences, batch_size)
        )
        return _assemble_texts(inputs, predictions, self.configure_postprocessing(None, references))

    def label(
        self,
        sentences: formats.Data,
        given: str | None = None,
        *,
        min_confidence: float = 0,
        references: bool = True,
    ) -> list[Sentence]:
        """Label sentences, files or bracket notation.

        Args:
            sentences: Anything that `rolecast.read` accepts.
            given: "targets" or "frames" to keep those of the input, or None to predict them.
            min_confidence: Annotations and roles with a lower confidence are omitted.
            references: Whether pronouns, definite phrases and short names get a `referent`.

        Returns:
            Copies of the sentences, with predicted annotations in place of their own.

        Raises:
            RolecastError: If the input cannot be read, or an option is invalid.
        """
        predictions = self.predict(sentences, given, min_confidence=min_confidence)
        config = self.configure_postprocessing(given, references)
        return list(postprocess_sentences(predictions, config))

    def predict(
        self, sentences: formats.Data, given: str | None = None, *, min_confidence: float = 0
    ) -> list[Sentence]:
        """Run the labeler without postprocessing, so that roles have only spans and confidences.

        Args:
            sentences: Anything that `rolecast.read` accepts.
            given: "targets" or "frames" to keep those of the input, or None to predict them.
            min_confidence: Annotations and roles with a lower confidence are omitted.

        Returns:
            Copies of the sentences, with predicted annotations in place of their own.

        Raises:
            RolecastError: If the input cannot be read, or an option is invalid.
        """
        given = validate_prediction_options(given, min_confidence)
        inputs = [strip_labels(sentence, given) for sentence in formats.read(sentences)]
        predictions = self.labeler.predict(inputs, given) if inputs else []
        if self.splits_lists:
            predictions = [split_lists(sentence) for sentence in predictions]
        if not min_confidence:
            return predictions
        return [filter_by_confidence(sentence, min_confidence) for sentence in predictions]

    def configure_postprocessing(
        self, given: str | None = None, references: bool = True
    ) -> PostprocessingConfig:
        """Choose the postprocessing for this model's predictions.

        Args:
            given: As for `label`.
            references: As for `label`.

        Returns:
            The options. References use the English encoder only if this model does, so they never
            cause a download.
        """
        from rolecast.labelers.encoder.bundled import uses_english_encoder

        use_encoder = references and uses_english_encoder(self.labeler)
        return PostprocessingConfig(given, references, use_encoder)

    def with_parser(self, parser: str | None) -> "Model":
        """Replace the parser of a model that labels dependency trees.

        Args:
            parser: A spaCy pipeline's name or path, with the model's label scheme.

        Returns:
            A new model, or this one if `parser` is None or the model does not parse.
        """
        if parser and isinstance(self.labeler, ParsingLabeler):
            return Model(self.kind, self.labeler.with_parser(parser), self.splits_lists)
        return self

    def save(self, folder: str | Path) -> None:
        """Write the model to a directory, with a model card unless the user has written one.

        Args:
            folder: A new or empty directory, or an earlier model, whose files are replaced.

        Raises:
            RolecastError: If `folder` holds something else, or is not writable.
        """
        metadata = {
            "format_version": FORMAT_VERSION,
            "labeler": self.kind,
            "splits_lists": self.splits_lists,
        }
        legacy_files = _list_version_1_files(Path(folder))
        with write_directory(folder, "model", legacy_files=legacy_files) as directory:
            self.labeler.save(directory)
            (directory / METADATA_FILE).write_text(json.dumps(metadata, indent=1), encoding="utf-8")
            if not hub.has_user_card(Path(folder)):
                card = hub.render_card(self.kind, self.frames)
                (directory / hub.CARD_FILE).write_text(card, encoding="utf-8")


def load(name: str | Path) -> Model:
    """Load a model.

    Args:
        name: A directory written by `train`, a bundled model such as "propbank", or else a
            repository on the Hugging Face hub, as "owner/name" or "owner/name@revision".

    Returns:
        The model.

    Raises:
        RolecastError: If there is no such model, or it is damaged or from a later release.
    """
    source = resolve_model_source(name)
    if isinstance(source, str):
        from rolecast.labelers.encoder.bundled import load_bundled_labeler

        return Model("encoder", load_bundled_labeler(source))
    verify_directory(source, "Train it again.", editable_files=[hub.CARD_FILE])
    try:
        metadata = read_metadata(source)
        labeler = get_labeler_class(metadata["labeler"]).load(source)
        return Model(metadata["labeler"], labeler, metadata.get("splits_lists", False))
    except (FileNotFoundError, ValueError, LookupError, TypeError, SafetensorError) as error:
        message = f"this model is damaged ({error}). Train it again."
        raise make_file_error(name, None, message) from error


def resolve_model_source(name: str | Path) -> str | Path:
    """Resolve a model's name without loading it.

    Args:
        name: As for `load`.

    Returns:
        The absolute path of the model's directory, or a bundled model's name as a string.

    Raises:
        RolecastError: If there is no such model.
    """
    path = hub.download_model(str(name)) if hub.is_hub_name(name) else Path(name)
    if (path / METADATA_FILE).is_file():
        read_metadata(path)
        return path.resolve()
    bundled_name = str(name).lower()
    if bundled_name == "framenet:1.5":
        raise RolecastError(
            "No model is bundled for FrameNet 1.5. Use framenet:1.7, or train one with "
            "`rolecast train framenet:1.5:train --frames framenet:1.5 --labeler shared -o MODEL`."
        )
    from rolecast.labelers.encoder.bundled import BUNDLED_MODEL_NAMES

    if bundled_name in BUNDLED_MODEL_NAMES:
        return bundled_name
    cause = "this is a file" if path.is_file() else "there is no model here"
    expected = (
        f"a directory written by `rolecast train`, or one of {', '.join(BUNDLED_MODEL_NAMES)}"
    )
    raise make_file_error(name, None, f"{cause}. Expected {expected}.")


def read_metadata(directory: Path) -> dict[str, Any]:
    """Read a model's `model.json`.

    Args:
        directory: The model's directory.

    Returns:
        A dict with the keys "format_version", "labeler" and, from version 3, "splits_lists".

    Raises:
        RolecastError: If the file is damaged, or is from a later release.
    """
    try:
        metadata: dict[str, Any] = json.loads((directory / METADATA_FILE).read_bytes())
        is_too_new = metadata["format_version"] > FORMAT_VERSION
    except (ValueError, LookupError, TypeError):
        message = f"its {METADATA_FILE} is damaged. Train it again."
        raise make_file_error(directory, None, message) from None
    if is_too_new:
        message = "was written by a later version of rolecast. Upgrade rolecast."
        raise make_file_error(directory, None, message)
    return metadata


def validate_model_output(directory: str | Path, inputs: object = ()) -> None:
    """Check before training that `Model.save` will succeed.

    Args:
        directory: The output directory.
        inputs: Paths that must not be overwritten.

    Raises:
        RolecastError: If `directory` holds something else, is an input, or is not writable.
    """
    legacy_files = _list_version_1_files(Path(directory))
    validate_output_directory(directory, "model", inputs, legacy_files=legacy_files)


def validate_prediction_options(given: str | None, min_confidence: float) -> Given | None:
    """Check the options that all labeling functions share.

    Args:
        given: "targets", "frames" or None.
        min_confidence: A probability.

    Returns:
        `given`, with a narrower type.

    Raises:
        RolecastError: If either is invalid.
    """
    if not 0 <= min_confidence <= 1:
        raise RolecastError(f"min_confidence must be in [0, 1], got {min_confidence}.")
    if given not in (None, *get_args(Given)):
        raise RolecastError(f"given must be {' or '.join(get_args(Given))}, got {given!r}.")
    return cast(Given | None, given)


def iter_batches(sentences: Iterator[Sentence], size: int) -> Iterator[list[Sentence]]:
    """Return an iterator over consecutive batches.

    Args:
        sentences: The sentences to group.
        size: The number of sentences in each batch but the last.
    """
    return iter(lambda: list(islice(sentences, size)), [])


def _assemble_texts(
    inputs: Iterable[tuple[str | Sentence, list[tuple[int, Sentence]]]],
    predictions: Iterator[Sentence],
    config: PostprocessingConfig,
) -> Iterator[LabelledText]:
    """Postprocess the predictions for the sentences of each input, and combine them."""
    document = Document()
    for text, parts in inputs:
        if isinstance(text, str):
            document = Document()
        labeled_parts = []
        for start, sentence in parts:
            if isinstance(text, str):
                document.append(Segment(start, sentence.text))
            else:
                document.advance(sentence)
            labeled_parts.append((start, postprocess_sentence(next(predictions), document, config)))
        whole_text = Sentence(text) if isinstance(text, str) else text
        yield LabelledText.from_sentences(whole_text, labeled_parts)


def _is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _normalize_text(text: object) -> str | Sentence:
    """Validate a text, and convert a list of tokens to a sentence."""
    if isinstance(text, str | Sentence):
        return text
    if not isinstance(text, list | tuple):
        raise RolecastError(
            f"text must be a string or a list of tokens, got {type(text).__name__}."
        )
    for token in text:
        if not isinstance(token, str) or token.split() != [token]:
            raise RolecastError(
                f"text must be a list of tokens without white space, got {token!r:.60} in it. "
                "Use model.pipe(texts) for several texts."
            )
    return Sentence(" ".join(text), extra={TOKENS_FIELD: list(text)})


def _split_text(text: str | Sentence) -> list[tuple[int, Sentence]]:
    """Return the sentences of a text with their start offsets."""
    if isinstance(text, Sentence):
        return split_long_record(text, Counter())
    spans = iter_sentence_spans(text, Counter())
    return [(start, Sentence(text[start:end])) for start, end in spans]


def _list_version_1_files(directory: Path) -> list[str]:
    """List the files of a model of format version 1, which has no manifest."""
    try:
        metadata = read_metadata(directory)
        is_encoder = metadata["labeler"] == "encoder"
    except (RolecastError, KeyError, OSError):
        return []
    if metadata["format_version"] != 1:
        return []
    stems = ("lexicon", "encoder" if is_encoder else "labeler")
    pretrained = ("config.json", "tokenizer.json", "tokenizer_config.json") if is_encoder else ()
    return [
        METADATA_FILE,
        *(f"{stem}.{suffix}" for stem in stems for suffix in ("json", "safetensors")),
        *(f"pretrained/{name}" for name in pretrained),
    ]
