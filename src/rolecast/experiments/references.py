"""The references benchmark: the referents of pronoun fillers in GUM and GAP, from raw text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import rolecast
from rolecast.data.sentence import Referent, Span
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.coreference_data import (
    GoldAnaphor,
    GoldDocument,
    overlaps_any,
    read_gold_documents,
)
from rolecast.experiments.metrics import Metrics
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import require_data_file
from rolecast.postprocessing.anaphors import PRONOUN, parse_anaphor
from rolecast.text.segmentation import iter_sentence_spans

_GROUPS = {"he": "he, she", "she": "he, she", "it": "it, they", "they": "it, they"}
_RECALL_WINDOW_WORDS = 100


def run_references(run: ExperimentRun) -> None:
    """The referents of pronouns in GUM and GAP, from raw text with `propbank`.

    Args:
        run: The run that stores the measurements and tables.
    """
    directory = require_data_file(Path(run.config.data_folder, "coreference"))

    def measure(split: str) -> Metrics:
        documents = read_gold_documents(directory, split)[: run.config.limit]
        model = rolecast.load(run.config.start or "propbank")
        return score_references(documents, model.pipe(document.text for document in documents))

    splits = {"gum": f"gum-{run.config.part}", "gap": "gap-dev"}
    rows = []
    for name in resolve_choices(run.config.sets, list(splits), "sets"):
        metrics = run.measure(name, measure, splits[name])
        columns = ("fillers", "precision", "recall", "same_span_precision", "same_span_recall")
        rows += [
            [splits[name], group, *(metrics[f"{group} {column}"] for column in columns)]
            for group in dict.fromkeys(_GROUPS.values())
            if f"{group} fillers" in metrics
        ]
    header = ["Data", "Pronouns", "Fillers", "Precision", "Recall"]
    run.add_table("References", [*header, "Precision, same span", "Recall, same span"], rows)


def score_references(
    documents: Iterable[GoldDocument], results: Iterable["rolecast.Sentence"]
) -> Metrics:
    """Score the referents of the fillers that are third-person pronouns.

    A referent is right if it overlaps a name in the pronoun's cluster. GAP marks only one mention
    of that name, so there a referent is also right if it is another mention or a fuller form of
    it, and does not also fit the wrong name. The "same span" metrics omit this allowance.

    Args:
        documents: The gold documents.
        results: The labeled text of each.

    Returns:
        For each group of pronouns, the number of fillers, and precision and recall in percent.
        Recall is over the pronouns with a right name in the previous 100 words or their sentence.
    """
    counts: dict[str, Counter[str]] = {}
    for document, result in zip(documents, results, strict=True):
        for group, gold, referent in _iter_pronoun_fillers(document, result):
            is_recallable = overlaps_any(_get_recall_window(document.text, gold.span), gold.names)
            is_same_span = referent is not None and overlaps_any(referent.span, gold.names)
            is_right = is_same_span or bool(referent and _is_same_name(document, gold, referent))
            counts.setdefault(group, Counter()).update(
                fillers=1,
                given=referent is not None,
                recallable=is_recallable,
                right=is_right,
                recalled=is_right and is_recallable,
                same_span_right=is_same_span,
                same_span_recalled=is_same_span and is_recallable,
            )
    metrics: Metrics = {}
    for group, count in counts.items():
        metrics[f"{group} fillers"] = count["fillers"]
        for prefix in ("", "same_span_"):
            precision = count[f"{prefix}right"] / max(1, count["given"])
            recall = count[f"{prefix}recalled"] / max(1, count["recallable"])
            metrics[f"{group} {prefix}precision"] = 100 * precision
            metrics[f"{group} {prefix}recall"] = 100 * recall
    return metrics


def _iter_pronoun_fillers(
    document: GoldDocument, result: "rolecast.Sentence"
) -> Iterator[tuple[str, GoldAnaphor, Referent | None]]:
    anaphors = {anaphor.span: anaphor for anaphor in document.anaphors}
    referents = {
        role.spans[0]: role.referent
        for annotation in result.annotations
        for role in annotation.roles
        if len(role.spans) == 1 and PRONOUN.fullmatch(result.words(role.spans))
    }
    for span, referent in referents.items():
        anaphor = parse_anaphor(result.words((span,)), span[0])
        if anaphor and (span in anaphors or document.genre != "wikipedia"):
            yield _GROUPS[anaphor.kind], anaphors.get(span, GoldAnaphor(span, [], [])), referent


def _get_recall_window(text: str, span: Span) -> Span:
    sentences = iter_sentence_spans(text, Counter())
    sentence_start, end = next(sentence for sentence in sentences if sentence[1] > span[0])
    skipped, *words = text[: span[0]].rsplit(maxsplit=_RECALL_WINDOW_WORDS) or [""]
    return min(sentence_start, len(skipped) if len(words) == _RECALL_WINDOW_WORDS else 0), end


def _is_same_name(document: GoldDocument, gold: GoldAnaphor, referent: Referent) -> bool:
    def matches(spans: list[Span]) -> bool:
        words = set(referent.text.split())
        return any(set(document.text[start:end].split()) <= words for start, end in spans)

    return document.genre == "wikipedia" and matches(gold.names) and not matches(gold.wrong_names)
