from collections import Counter

import pytest

from rolecast.text.segmentation import iter_sentence_spans


@pytest.mark.parametrize(
    "sentences",
    [
        ["“The well ran dry. No rain came,” the warden told us.", "We left."],
        ["It was noon.", "“Who took the key?” Odile asked.", "Nobody knew."],
        ['She said: "No. Stay here."', "Then he did."],
        ["‘It’s late. We’re done,’ he said.", "'It's late. Go,' she said."],
        ["„Es regnet. Wir bleiben“, sagte sie."],
        ['"Go.', 'Now."', "He left."],
        ["“Who took the key?”", "Odile shrugged."],
        ['A 5" nail fell.', 'The 6" one, too.'],
        ["The boys' dog ran.", "The girls' cat sat."],
        ['He said, "It is open.', "Nobody closed it."],
    ],
)
def test_quotation_stays_with_its_reporting_clause(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in iter_sentence_spans(text, Counter())] == sentences


@pytest.mark.parametrize("separator", ["\n\n", "\n", " " + "Word. " * 300])
def test_quotation_is_split_at_lines_and_beyond_the_length_limit(separator):
    text = f"“The well ran dry.{separator}No rain came,” she said."
    first, *_ = iter_sentence_spans(text, Counter())
    assert text[slice(*first)] == "“The well ran dry."
