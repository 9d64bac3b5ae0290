"""Dependency graphs, alignment domains, node spans, predicate search and the parser."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy import add_annotation, build_parsed_sentence

from rolecast.expansion.seed_graphs import build_seed_graphs
from rolecast.syntax.graph_batch import build_graph_batch
from rolecast.syntax.graph_table import compute_extra_edges
from rolecast.syntax.parser import DEFAULT_PARSER, load_parser
from rolecast.syntax.predicates import Lexicon, Predicate
from rolecast.syntax.spans import compute_node_spans

RELATIVE_CLAUSE = (
    "The/the/DET/2/det man/man/NOUN/7/nsubj ,/,/PUNCT/2/punct who/who/PRON/5/nsubj "
    "left/leave/VERB/2/relcl ,/,/PUNCT/2/punct smiled/smile/VERB/0/ROOT"
)


def get_domain_forms(sentence):
    seeds = build_seed_graphs([sentence])
    return {seeds.graph_batch.forms[token] for token in seeds.domains.get_nodes(0)}


def test_domain_includes_prepositional_objects_but_not_auxiliaries():
    sentence = build_parsed_sentence(
        "His/his/PRON/2/poss back/back/NOUN/4/nsubj had/have/AUX/4/aux thudded/thud/VERB/0/ROOT "
        "against/against/ADP/4/prep the/the/DET/7/det wall/wall/NOUN/5/pobj !/!/PUNCT/4/punct"
    )
    add_annotation(sentence, "Impact", "thudded", Impactor="His back")
    assert get_domain_forms(sentence) == {"thudded", "back", "against", "wall"}


def test_domain_includes_role_on_complex_path():
    direct = add_annotation(
        build_parsed_sentence(RELATIVE_CLAUSE), "Departing", "left", Theme="who"
    )
    assert get_domain_forms(direct) == {"left", "who"}
    indirect = add_annotation(
        build_parsed_sentence(RELATIVE_CLAUSE), "Departing", "left", Theme="The man"
    )
    assert get_domain_forms(indirect) == {"left", "who", "man"}


def test_domain_includes_ud_case_markers_and_copula_arguments():
    sentence = build_parsed_sentence(
        "Soup/soup/NOUN/3/nsubj is/be/AUX/3/cop cold/cold/ADJ/0/root "
        "in/in/ADP/5/case Oslo/Oslo/PROPN/3/obl",
        "ud",
    )
    add_annotation(sentence, "be.01", "is", ARG1="Soup", LOC="in Oslo")
    assert get_domain_forms(sentence) == {"is", "cold", "soup", "oslo", "in"}
    assert build_seed_graphs([sentence]).predicates == [Predicate("be", "VERB")]


def test_domain_includes_tiger_auxiliary_subject():
    sentence = build_parsed_sentence(
        "Er/er/PRON/2/sb hat/haben/AUX/0/ROOT mit/mit/ADP/6/mo dem/der/DET/3/nk "
        "Ball/Ball/NOUN/3/nk gespielt/spielen/VERB/2/oc",
        "tiger",
    )
    add_annotation(sentence, "Playing", "gespielt", Player="Er", Toy="mit dem Ball")
    assert get_domain_forms(sentence) == {"gespielt", "er", "mit", "ball"}


def test_graph_batch_ignores_relation_case():
    words = "Er/er/PRON/2/{} lacht/lachen/VERB/0/ROOT"
    graphs = build_graph_batch(
        [build_parsed_sentence(words.format(name), "tiger") for name in ("SB", "sb")]
    )
    assert graphs.relations[0] == graphs.relations[2]


def test_compute_extra_edges_infers_controlled_and_shared_subjects():
    sentence = build_parsed_sentence(
        "Ana/Ana/PROPN/2/nsubj asked/ask/VERB/0/ROOT Bo/Bo/PROPN/2/dobj to/to/PART/5/aux "
        "sing/sing/VERB/2/xcomp and/and/CCONJ/2/cc was/be/AUX/8/auxpass refused/refuse/VERB/2/conj"
    )
    assert compute_extra_edges(sentence.graph) == [(4, 2, "nsubj"), (7, 0, "nsubjpass")]


def test_compute_node_spans_excludes_predicate_branch_and_punctuation():
    graphs = build_graph_batch([build_parsed_sentence(RELATIVE_CLAUSE)])
    start_indices, last_indices = compute_node_spans(graphs, np.array([1, 1]), np.array([4, 6]))
    assert (start_indices.tolist(), last_indices.tolist()) == ([0, 0], [1, 4])


def test_strict_seed_graphs_reject_non_subtree_role():
    sentence = add_annotation(
        build_parsed_sentence(RELATIVE_CLAUSE), "Smiling", "smiled", Agent="The man"
    )
    assert build_seed_graphs([sentence]).usable_indices == [0]
    assert (
        "Agent is no subtree of the parse (8 characters"
        in build_seed_graphs([sentence], strict=True).problems[0]
    )


def test_find_occurrences_prefers_longer_predicate():
    texts = [
        "She/she/PRON/2/nsubj gave/give/VERB/0/ROOT it/it/PRON/2/dobj up/up/ADP/2/prt",
        "She/she/PRON/2/nsubj gave/give/VERB/0/ROOT it/it/PRON/2/dobj",
        "A/a/DET/2/det give/give/NOUN/0/ROOT",
    ]
    graphs = build_graph_batch(list(map(build_parsed_sentence, texts)))
    lexicon = Lexicon([Predicate("give", "VERB"), Predicate("give up", "VERB")])
    occurrences = lexicon.find_occurrences(graphs)
    assert [lexicon.predicates[index].lemma for index in occurrences.predicates] == [
        "give up",
        "give",
    ]
    assert occurrences.get_target_spans(graphs, occurrences.heads[0]) == ((4, 8), (12, 14))


@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from(
            ["Zoë", "🙂", "``", "''", "did", "n't", ".", " ", "  ", "\n", "\t", "\u00a0"]
        )
    )
)
@pytest.mark.slow
def test_parse_offsets_index_original_text(fragments):
    text = "".join(fragments)
    [graph] = load_parser(DEFAULT_PARSER).parse([text])
    offsets = [offset for span in graph.spans for offset in span]
    assert offsets == sorted(offsets)
    tokens = "".join(text[start:end] for start, end in graph.spans)
    unquoted = str.maketrans("", "", "`'")
    assert tokens.translate(unquoted) == "".join(text.split()).translate(unquoted)
