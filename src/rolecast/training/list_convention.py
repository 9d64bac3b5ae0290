"""Whether a model gives each item of a list its own filler, as its training data decides."""

from collections.abc import Sequence
from typing import NamedTuple

from rolecast.data.sentence import Sentence
from rolecast.model import Model
from rolecast.postprocessing.coordination import merge_events
from rolecast.postprocessing.lists import count_list_styles, merge_lists


class TrainingExamples(NamedTuple):
    """Sentences that are ready for a labeler.

    Attributes:
        sentences: The sentences, with coordination in the form that the labeler should predict.
        splits_lists: Whether the labeler's predicted lists are to be split.
    """

    sentences: list[Sentence]
    splits_lists: bool


def merge_coordination(
    sentences: Sequence[Sentence], initial_model: Model | None
) -> TrainingExamples:
    """Merge the lists and the coordinated events that are split again after prediction.

    Args:
        sentences: Seeds, pseudo-labels and negatives.
        initial_model: The model to fine-tune, whose convention holds if `sentences` have no list.

    Returns:
        The merged sentences and the convention. A fully annotated corpus keeps its lists, because
        it has enough of them for the labeler to learn their form.
    """
    seeds = [sentence for sentence in sentences if not sentence.is_pseudo_labeled]
    has_typed_seeds = 2 * sum(sentence.is_fully_annotated for sentence in seeds) <= len(seeds)
    split_count, whole_count = count_list_styles(seeds)
    if not (split_count or whole_count):
        split_count, whole_count = count_list_styles(sentences)
    if split_count or whole_count:
        splits_lists = split_count > whole_count
    else:
        splits_lists = initial_model.splits_lists if initial_model else has_typed_seeds
    sentences = [merge_events(sentence) for sentence in sentences]
    if splits_lists and has_typed_seeds:
        sentences = [merge_lists(sentence) for sentence in sentences]
    return TrainingExamples(sentences, splits_lists)
