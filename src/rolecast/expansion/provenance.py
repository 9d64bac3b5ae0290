"""Build a new annotation's `source` field, from which `explain` needs no seeds or corpus."""

from typing import Any

import numpy as np

from rolecast.data.sentence import Annotation, Role, Sentence
from rolecast.expansion.aligner import Alignments
from rolecast.expansion.seed_graphs import SeedGraphs
from rolecast.formats.jsonl import to_record
from rolecast.syntax.graph_batch import GraphBatch


def build_source_record(
    seed: Sentence, score: float, rank: int, alignment: dict[str, Any] | None
) -> dict[str, Any]:
    """Describe the seed that an annotation is nearest to.

    Args:
        seed: The seed, with one annotation.
        score: The similarity between the seed and the new annotation.
        rank: The annotation's position among those of this seed, from 1.
        alignment: The result of `build_alignment_record`, or None if there were no trees.

    Returns:
        The value of `Annotation.source`.
    """
    [original] = seed.annotations
    roles = tuple(Role(role.name, role.spans) for role in original.overt_roles)
    annotation = Annotation(
        original.frame, original.target, roles, original.lemma, heads_only=original.heads_only
    )
    source = {
        "seed": seed.id,
        "score": round(score, 4),
        "rank": rank,
        "seed_sentence": to_record(Sentence(seed.text, seed.id, [annotation])),
    }
    return source | ({"alignment": alignment} if alignment else {})


def build_alignment_record(
    seeds: SeedGraphs, graph_batch: GraphBatch, alignments: Alignments, pair: int, alpha: float
) -> dict[str, Any]:
    """Serialize one alignment.

    Args:
        seeds: The parsed seeds.
        graph_batch: The graphs of the new sentences.
        alignments: A batch of alignments.
        pair: The index of the alignment in `alignments`.
        alpha: The weight of syntactic against lexical similarity.

    Returns:
        The nodes and edges of both subgraphs, and the links with their lexical similarity.
    """
    problems = alignments.problems
    record: dict[str, Any] = {"alpha": alpha}
    for prefix, subgraphs, index, graphs in (
        ("seed_", problems.domains, problems.seeds[pair], seeds.graph_batch),
        ("", problems.ranges, pair, graph_batch),
    ):
        tokens = subgraphs.get_nodes(index)
        spans = np.stack([graphs.starts[tokens], graphs.ends[tokens]], axis=1)
        record[f"{prefix}nodes"] = spans.tolist()
        record[f"{prefix}edges"] = [
            [head, dependent, graphs.edge_names[relation]]
            for head, dependent, relation in subgraphs.get_edges(index).tolist()
        ]
    lex = problems.get_lex(pair).tolist()
    images = alignments.solutions.get_images(pair).tolist()
    record["links"] = [
        [node, image, round(lex[node][image], 6)] for node, image in enumerate(images) if image >= 0
    ]
    return record
