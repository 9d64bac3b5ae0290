"""`explain`: show a new annotation next to its nearest seed."""

from dataclasses import dataclass
from pathlib import Path

from rolecast import formats
from rolecast.data.rendering import render_annotation, replace_unprintable
from rolecast.data.sentence import Annotation, Sentence
from rolecast.errors import RolecastError
from rolecast.expansion.recorded_alignment import RecordedAlignment
from rolecast.expansion.visualization import render_svg, render_text
from rolecast.formats.jsonl import from_record
from rolecast.formats.sources import MalformedRecordError
from rolecast.utils.files import validate_output_file, write_text


class Explanation(RecordedAlignment):
    """An alignment that displays as text in a terminal, and as SVG in a notebook."""

    def __str__(self) -> str:
        """Render the alignment as text."""
        return render_text(self)

    def _repr_svg_(self) -> str:
        return render_svg([self])


@dataclass
class SimilarityExplanation:
    """The nearest seed of an annotation that was made without trees.

    Attributes:
        seed: The seed.
        new: The newly annotated sentence.
        annotation: The annotation of `new` that is explained.
    """

    seed: Sentence
    new: Sentence
    annotation: Annotation

    def __str__(self) -> str:
        """Render both sentences as text."""
        lines = [
            f"Seed {self.seed.id}",
            *(f"  {render_annotation(self.seed, gold)}" for gold in self.seed.annotations),
            f"New {self.new.id}, confidence {self.annotation.confidence or 0:.2f}",
            f"  {render_annotation(self.new, self.annotation)}",
            "The teacher found this seed most similar. There were no trees to align.",
        ]
        return "\n".join(map(replace_unprintable, lines))


def explain(
    data: formats.Data, id: str, *, svg: str | Path | None = None
) -> list[Explanation | SimilarityExplanation]:
    """Explain the annotations of one sentence in the output of `expand`.

    Args:
        data: The output of `expand`, as JSON Lines or as `Sentence` objects.
        id: The sentence's ID.
        svg: A `.svg` file to draw the alignments in.

    Returns:
        One explanation per annotation.

    Raises:
        RolecastError: If no annotated sentence has the ID, its `source` is missing or damaged, or
            `svg` is invalid or there is no alignment to draw.
    """
    if svg is not None and Path(svg).suffix.lower() != ".svg":
        raise RolecastError(f"svg must be a path that ends in .svg, got '{svg}'.")
    validate_output_file(svg, data)
    first_id, explanations = None, []
    for sentence in formats.read(data):
        first_id = first_id or sentence.id
        if sentence.id == id:
            explanations += [
                _explain_annotation(sentence, annotation) for annotation in sentence.annotations
            ]
    if not explanations:
        example = f", such as {first_id}" if first_id else ""
        raise RolecastError(
            f"No annotated sentence has the ID '{id}'. Use an \"id\" from the input{example}."
        )
    if svg is not None:
        alignments = [item for item in explanations if isinstance(item, Explanation)]
        if not alignments:
            raise RolecastError(
                f"'{id}' was annotated without trees, so there is nothing to draw. Omit svg=."
            )
        write_text(svg, render_svg(alignments))
    return explanations


def _explain_annotation(
    sentence: Sentence, annotation: Annotation
) -> Explanation | SimilarityExplanation:
    source = annotation.source or {}
    if "alignment" in source or "seed_sentence" not in source:
        return Explanation.from_annotation(sentence, annotation)
    try:
        return SimilarityExplanation(from_record(source["seed_sentence"]), sentence, annotation)
    except MalformedRecordError as error:
        raise RolecastError(f"The seed in '{sentence.id}' is damaged: {error}") from error
