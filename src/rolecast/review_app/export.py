"""Export of a review's decisions as seeds."""

from pathlib import Path

from rolecast import conversion
from rolecast.data.rendering import replace_unprintable
from rolecast.data.sentence import Negative, Sentence
from rolecast.errors import make_file_error
from rolecast.review_app.items import Entries, ReviewItem, collect_seed_frames, list_edited_keys
from rolecast.review_app.journal import Journal
from rolecast.utils.logging import logger

_MAX_LOGGED_DRAFTS = 20


def export_decisions(journal: Journal, destination: str | Path) -> None:
    """Write the reviewed sentences, and log the drafts that are omitted.

    Args:
        journal: An up-to-date journal.
        destination: The output file.

    Raises:
        RolecastError: If nothing has been decided.
    """
    if drafts := describe_drafts(journal.entries):
        logger.warning(
            "%d drafts are not exported. Decide them on the page, under Show: Drafts.\n  %s",
            len(drafts),
            "\n  ".join(drafts[:_MAX_LOGGED_DRAFTS]),
        )
    sentences = collect_reviewed_sentences(journal.entries)
    if not sentences:
        raise make_file_error(journal.path, None, "nothing has been decided yet. Review first.")
    conversion.write(sentences, destination)
    logger.info(
        "Exported %d seeds and %d rejections.",
        sum(len(sentence.annotations) for sentence in sentences),
        sum(len(sentence.rejected) for sentence in sentences),
    )


def collect_reviewed_sentences(entries_by_key: dict[str, Entries]) -> list[Sentence]:
    """Convert all decisions to training data.

    Args:
        entries_by_key: The journal's entries.

    Returns:
        One sentence for each text that has a decision.
    """
    sentences = (item.to_reviewed_sentence() for item in _build_items(entries_by_key))
    return [sentence for sentence in sentences if sentence]


def collect_table_overrides(entries_by_key: dict[str, Entries]) -> list[Sentence]:
    """Convert all decisions to sentences that override the model in an events table.

    Args:
        entries_by_key: The journal's entries.

    Returns:
        The reviewed sentences, with a further negative for each suggestion whose target was moved.
    """
    sentences = []
    for item in _build_items(entries_by_key):
        if sentence := item.to_reviewed_sentence():
            for target in item.targets.values():
                suggestion, decided = target.suggestion, target.decided_annotation
                if suggestion and decided and suggestion.target != decided.target:
                    sentence.rejected.append(Negative(suggestion.target, suggestion.frame))
            sentences.append(sentence)
    return sentences


def describe_drafts(entries_by_key: dict[str, Entries]) -> list[str]:
    """Describe the targets that have a draft.

    Args:
        entries_by_key: The journal's entries.

    Returns:
        One line for each target, with its words and its sentence.
    """
    return [
        replace_unprintable(
            f"“{item.sentence.words(target.form['target'])}” in: {item.sentence.text}"
        )
        for item in _build_items(entries_by_key)
        for target in item.targets.values()
        if target.drafts
    ]


def _build_items(entries_by_key: dict[str, Entries]) -> list[ReviewItem]:
    seed_frames = collect_seed_frames(entries_by_key)
    return [
        ReviewItem.from_entries(key, entries_by_key[key], seed_frames=seed_frames)
        for key in list_edited_keys(entries_by_key)
    ]
