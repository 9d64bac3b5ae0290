from dataclasses import replace

import numpy as np
import pytest
from toy import generate_treebank

from rolecast.alignment.problems import NodeLemmas
from rolecast.experiments.controls import _compute_word_similarity, select_control_neighbors
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.trial import Trial
from rolecast.utils.parallel import Workers

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("by_word_similarity", [False, True])
def test_control_selects_ranked_pool_sentences(tmp_path, by_word_similarity):
    pool = [replace(sentence, annotations=[]) for sentence in generate_treebank(80, 2)]
    run = ExperimentRun("control", tmp_path, (), (), Workers(1))
    trial = Trial(run, generate_treebank(8, 0), generate_treebank(10, 1), pool=pool)
    neighbors = select_control_neighbors(trial, 3, by_word_similarity=by_word_similarity)
    assert {sentence.annotations[0].source["rank"] for sentence in neighbors} == {1, 2, 3}
    assert {sentence.text for sentence in neighbors} <= {sentence.text for sentence in pool}


def test_word_similarity_averages_best_matches_with_same_tag():
    vectors = np.array([[1, 0], [0.6, 0.8], [0, 1]], np.float32)

    def encode_sentences(offsets, tags, lemma_ids):
        lemma_ids = np.array(lemma_ids)
        return np.array(offsets), np.array(tags), NodeLemmas(lemma_ids, lemma_ids, vectors)

    seeds = encode_sentences([0, 2], [0, 1], [0, 2])
    sentences = encode_sentences([0, 2, 5], [0, 1, 0, 0, 2], [0, 2, 1, 2, 2])
    scores = _compute_word_similarity(np.array([0, 0]), *seeds, np.array([0, 1]), *sentences)
    assert scores == pytest.approx([1, (0.6 + 0.6) / 5])
