"""The steps that follow any labeler, and that may read the sentence's document."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rolecast.data.sentence import Sentence
from rolecast.postprocessing.coordination import split_events
from rolecast.postprocessing.documents import Document
from rolecast.postprocessing.quotations import extend_quotations
from rolecast.postprocessing.values import add_values


@dataclass(frozen=True)
class PostprocessingConfig:
    """The options of postprocessing.

    Attributes:
        given: "targets" or "frames" if the input supplied them, or else None.
        references: Whether to resolve references.
        use_encoder: Whether the English encoder decides the references that are hard.
    """

    given: str | None = None
    references: bool = True
    use_encoder: bool = False


def postprocess_sentences(
    sentences: Iterable[Sentence], config: PostprocessingConfig, document: Document | None = None
) -> Iterator[Sentence]:
    """Postprocess a stream of labeled sentences.

    Args:
        sentences: Consecutive sentences of one or more documents, with or without annotations.
        config: The options.
        document: The state after the preceding sentences, if there are any. It is modified.

    Yields:
        A sentence for each of `sentences`, without reading ahead.
    """
    document = document or Document()
    for sentence in sentences:
        document.advance(sentence)
        yield postprocess_sentence(sentence, document, config)


def postprocess_sentence(
    sentence: Sentence, document: Document, config: PostprocessingConfig
) -> Sentence:
    """Postprocess one labeled sentence.

    Args:
        sentence: The sentence, which is not modified.
        document: Its context, whose current sentence is `sentence`.
        config: The options.

    Returns:
        The postprocessed sentence.
    """
    if not sentence.annotations:
        return sentence
    sentence = extend_quotations(sentence)
    if not config.given:  # a given target gets exactly one prediction
        sentence = split_events(sentence)
    if config.references:
        from rolecast.postprocessing.references import resolve_references  # imports the encoder

        sentence = resolve_references(sentence, document, config.use_encoder)
    return add_values(sentence, document)
