"""Read an alignment back from an annotation's `source`, and recompute the terms of its score."""

import math
from dataclasses import dataclass
from typing import Any, Self

from rolecast.data.sentence import Annotation, Edge, Sentence, Span
from rolecast.errors import RolecastError
from rolecast.formats.jsonl import from_record


@dataclass
class AlignedGraph:
    """One of the two subgraphs of an alignment.

    Attributes:
        sentence: The sentence.
        annotation: The annotation that was aligned.
        nodes: The character span of each node. Node 0 is the predicate.
        edges: The head node, dependent node and relation of each edge.
    """

    sentence: Sentence
    annotation: Annotation
    nodes: list[Span]
    edges: list[Edge]

    def get_word(self, node: int) -> str:
        """Return the text of a node.

        Args:
            node: An index into `nodes`.
        """
        return self.sentence.words((self.nodes[node],))

    def get_label(self, node: int) -> str:
        """Return the frame for the predicate, and otherwise the role that overlaps the node.

        Args:
            node: An index into `nodes`.
        """
        if node == 0:
            return self.annotation.frame
        node_start, node_end = self.nodes[node]
        for role in self.annotation.overt_roles:
            if any(start < node_end and node_start < end for start, end in role.spans):
                return role.name
        return ""

    def format_edge(self, edge: Edge) -> str:
        """Return an edge as its two words with a labeled arrow.

        Args:
            edge: One of `edges`.
        """
        head, dependent, relation = edge
        return f"{self.get_word(head)} ─{relation}→ {self.get_word(dependent)}"


@dataclass
class RecordedAlignment:
    """The alignment between a seed and a new annotation.

    Attributes:
        seed: The seed's subgraph.
        new: The new sentence's subgraph.
        links: Each aligned seed node, its image in `new`, and their lexical similarity.
        alpha: The weight of syntactic against lexical similarity.
    """

    seed: AlignedGraph
    new: AlignedGraph
    links: list[tuple[int, int, float]]
    alpha: float

    @classmethod
    def from_annotation(cls, sentence: Sentence, annotation: Annotation) -> Self:
        """Parse and validate the alignment that `expand` recorded.

        Args:
            sentence: A sentence from the output of `expand`.
            annotation: One of its annotations.

        Returns:
            The alignment.

        Raises:
            RolecastError: If the annotation records no alignment, or a damaged one.
        """
        source = annotation.source or {}
        if "alignment" not in source:
            raise RolecastError(
                f"The annotation in '{sentence.id}' records no alignment. `rolecast expand` "
                "records one only in JSON Lines, and only where it has trees."
            )
        try:
            seed, record = from_record(source["seed_sentence"]), source["alignment"]
            alignment = cls(
                _parse_graph(seed, seed.annotations[0], record["seed_nodes"], record["seed_edges"]),
                _parse_graph(sentence, annotation, record["nodes"], record["edges"]),
                [(int(node), int(image), float(lex)) for node, image, lex in record["links"]],
                float(record["alpha"]),
            )
            alignment.format_score_terms()  # raises for a link to a node that does not exist
        except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
            raise RolecastError(f"The alignment in '{sentence.id}' is damaged: {error}.") from error
        return alignment

    @property
    def shared_edges(self) -> list[tuple[Edge, Edge]]:
        """Each seed edge whose image is an edge with the same relation, and that image."""
        images = {node: image for node, image, _ in self.links}
        pairs = [
            ((head, node, relation), (images.get(head, -1), images.get(node, -1), relation))
            for head, node, relation in self.seed.edges
        ]
        return [(edge, image) for edge, image in pairs if image in self.new.edges]

    @property
    def normalizer(self) -> float:
        """The paper's normalization factor C."""
        node_product = len(self.seed.nodes) * len(self.new.nodes)
        edge_product = len(self.seed.edges) * len(self.new.edges)
        return math.sqrt(node_product) + self.alpha * math.sqrt(edge_product)

    @property
    def lexical_score(self) -> float:
        """The summed lexical similarity of the links."""
        return sum(lex for _, _, lex in self.links)

    @property
    def score(self) -> float:
        """The normalized score of the alignment."""
        return (self.lexical_score + self.alpha * len(self.shared_edges)) / self.normalizer

    def format_score_terms(self) -> list[str]:
        """Return one line for each term of the score, and for the total."""
        seed, new, shared_edges = self.seed, self.new, self.shared_edges
        alpha = f"{self.alpha:g}"
        node_product = f"{len(seed.nodes)}·{len(new.nodes)}"
        edge_product = f"{len(seed.edges)}·{len(new.edges)}"
        numerator = f"{self.lexical_score:.2f} + {alpha}·{len(shared_edges)}"
        return [
            *(
                f"lex {lex:.2f}  {seed.get_word(node)} ↔ {new.get_word(image)}"
                for node, image, lex in self.links
            ),
            *(
                f"syn 1.00  {seed.format_edge(edge)} ↔ {new.format_edge(image)}"
                for edge, image in shared_edges
            ),
            f"C = √({node_product}) + {alpha}·√({edge_product}) = {self.normalizer:.2f}",
            f"score = ({numerator}) / C = {self.score:.4f}",
        ]

    def format_role_origins(self) -> list[str]:
        """Return one line per role, which says whether the seed or the labeler supplied it."""
        lines = []
        for role in self.new.annotation.overt_roles:
            is_added = role.extra.get("origin") == "added"
            origin = "added by the labeler" if is_added else "from the seed"
            lines.append(f"{role.name}: {self.new.sentence.words(role.spans)} ({origin})")
        return lines


def _parse_graph(
    sentence: Sentence, annotation: Annotation, nodes: Any, edges: Any
) -> AlignedGraph:
    graph = AlignedGraph(
        sentence,
        annotation,
        [(int(start), int(end)) for start, end in nodes],
        [(int(head), int(dependent), str(relation)) for head, dependent, relation in edges],
    )
    for edge in graph.edges:
        graph.format_edge(edge)  # raises for a node that does not exist
    return graph
