"""Conversion between graphs and their stored form, an Arrow table with one row per sentence."""

from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow as pa

from rolecast.data.sentence import Edge, Graph
from rolecast.syntax.schemes import SCHEMES
from rolecast.utils.arrays import compute_offsets

_PREDICATE_POS = ("VERB", "AUX", "ADJ")


def graphs_to_table(texts: Sequence[str], graphs: Sequence[Graph]) -> pa.Table:
    """Build the table of some graphs, with lowercase forms and lemmas and with inferred edges.

    Args:
        texts: The text of each sentence.
        graphs: The graph of each sentence.

    Returns:
        A table of list columns. The `edge_*` columns have one item per extra edge, and the others
        one per token.
    """
    edges = [compute_extra_edges(graph) for graph in graphs]
    token_offsets = pa.array(compute_offsets(map(len, graphs)), pa.int32())
    edge_offsets = pa.array(compute_offsets(map(len, edges)), pa.int32())
    starts = ([start for start, _ in graph.spans] for graph in graphs)
    ends = ([end for _, end in graph.spans] for graph in graphs)
    forms = (
        [text[start:end].lower() for start, end in graph.spans]
        for text, graph in zip(texts, graphs, strict=True)
    )
    edge_heads = ([head for head, _, _ in row] for row in edges)
    edge_dependents = ([dependent for _, dependent, _ in row] for row in edges)
    edge_relations = ([relation for _, _, relation in row] for row in edges)
    return pa.table(
        {
            "start": _to_int_lists(token_offsets, starts),
            "end": _to_int_lists(token_offsets, ends),
            "form": _to_string_lists(token_offsets, forms),
            "lemma": _to_string_lists(
                token_offsets, (map(str.lower, graph.lemmas) for graph in graphs)
            ),
            "pos": _to_string_lists(token_offsets, (graph.pos for graph in graphs)),
            "tag": _to_string_lists(token_offsets, (graph.tags for graph in graphs)),
            "morph": _to_string_lists(token_offsets, (graph.morphs for graph in graphs)),
            "head": _to_int_lists(token_offsets, (graph.heads for graph in graphs)),
            "relation": _to_string_lists(token_offsets, map(_normalize_relations, graphs)),
            "edge_head": _to_int_lists(edge_offsets, edge_heads),
            "edge_dependent": _to_int_lists(edge_offsets, edge_dependents),
            "edge_relation": _to_string_lists(edge_offsets, edge_relations),
        }
    )


def table_to_graphs(table: pa.Table, scheme: str) -> list[Graph]:
    """Rebuild graphs from their table.

    Args:
        table: A table from `graphs_to_table`.
        scheme: The name of its label scheme.

    Returns:
        The graphs, with lowercase lemmas and with the inferred subjects as extra edges.
    """
    return [
        Graph(
            scheme,
            list(zip(row["start"], row["end"], strict=True)),
            row["lemma"],
            row["pos"],
            row["tag"],
            row["morph"],
            row["head"],
            row["relation"],
            list(zip(row["edge_head"], row["edge_dependent"], row["edge_relation"], strict=True)),
        )
        for row in table.to_pylist()
    ]


def compute_extra_edges(graph: Graph) -> list[Edge]:
    """Infer the implicit subjects of controlled, coordinated and adverbial clauses.

    Args:
        graph: The graph of a sentence.

    Returns:
        The graph's own extra edges and the inferred ones, with at most one per pair of tokens.
    """
    scheme = SCHEMES[graph.scheme]
    heads, relations = graph.heads, graph.relations
    edges = {
        (head, dependent): relation
        for head, dependent, relation in graph.extra_edges
        if head not in (dependent, heads[dependent]) and heads[head] != dependent
    }
    subjects = {head: token for (head, token), label in edges.items() if label in scheme.subjects}
    objects, passives = {}, set()
    inheriting = set()  # the heads of clauses that may inherit a subject
    for token, relation in enumerate(relations):
        if relation in scheme.subjects:
            subjects[heads[token]] = token
        elif relation in scheme.objects:
            objects[heads[token]] = token
        elif heads[token] >= 0 and (
            relation in scheme.conjuncts
            or relation in scheme.controlled_clauses
            or relation in scheme.adverbial_clauses
        ):
            inheriting.add(token)
        if relation in scheme.passive_markers:
            passives.add(heads[token])

    for token in sorted(inheriting - subjects.keys()):
        if graph.pos[token] not in _PREDICATE_POS:
            continue
        clause, subject = token, None
        while subject is None and clause in inheriting:
            head = heads[clause]
            has_object_control = relations[clause] in scheme.controlled_clauses and head in objects
            subject = objects[head] if has_object_control else subjects.get(head)
            clause = head
        if subject is not None:
            relation = scheme.passive_subject if token in passives else scheme.active_subject
            edges.setdefault((token, subject), relation)
    return [(head, dependent, relation) for (head, dependent), relation in edges.items()]


def _to_int_lists(offsets: pa.Array, rows: Iterable[Iterable[int]]) -> pa.Array:
    values = pa.array(list(chain.from_iterable(rows)), pa.int32())
    return pa.ListArray.from_arrays(offsets, values)


def _to_string_lists(offsets: pa.Array, rows: Iterable[Iterable[str]]) -> pa.Array:
    values = pa.array(list(chain.from_iterable(rows)), pa.string())
    return pa.ListArray.from_arrays(offsets, values.dictionary_encode())


def _normalize_relations(graph: Graph) -> list[str]:
    """Lowercase the relations, so that a treebank's match those of a parser with its scheme."""
    return [relation if relation == "ROOT" else relation.lower() for relation in graph.relations]
