import numpy as np
import pytest
from toy import build_parsed_sentence

from rolecast.alignment.cooccurrence import build_cooccurrence_space
from rolecast.syntax.graph_batch import build_graph_batch


def test_cooccurrence_space_holds_probability_ratios_within_window_and_sentence():
    texts = ["cat purrs", "cat sleeps", "dog sleeps", "dog sleeps", "owl a b c d e purrs"]
    parses = [" ".join(f"{word}/{word}/X/0/root" for word in text.split()) for text in texts]
    graphs = build_graph_batch([build_parsed_sentence(parse) for parse in parses])
    space = build_cooccurrence_space(lambda: [graphs])
    cat, dog, owl, unseen = space.lookup(["cat", "dog", "owl", "x"])
    purrs, sleeps = 1 / 2, 1 / 3
    assert cat @ dog == pytest.approx(sleeps / np.hypot(purrs, sleeps))
    assert cat @ owl == 0
    assert not unseen.any()
