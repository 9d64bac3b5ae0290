import rolecast
from rolecast import Annotation, Role, Sentence
from rolecast.formats.bio import to_allennlp


def test_to_allennlp_tags_each_predicate_and_splits_clitics():
    [sentence] = rolecast.read("[Ann's son]ARG0 didn't [sell]*sell.01 [the van]ARG1.")
    assert to_allennlp(sentence) == {
        "words": ["Ann", "'s", "son", "did", "n't", "sell", "the", "van", "."],
        "verbs": [
            {
                "verb": "sell",
                "description": "[ARG0: Ann 's son] did n't [V: sell] [ARG1: the van] .",
                "tags": ["B-ARG0", "I-ARG0", "I-ARG0", "O", "O", "B-V", "B-ARG1", "I-ARG1", "O"],
            }
        ],
    }


def test_to_allennlp_marks_continuations_and_drops_nested_roles():
    roles = (Role("Inner", ((0, 1),)), Role("Outer", ((0, 7),)), Role("Outer", ((8, 9),)))
    sentence = Sentence("a b c d e", annotations=[Annotation("F", ((4, 5),), roles)])
    [verb] = to_allennlp(sentence)["verbs"]
    assert verb["tags"] == ["B-Outer", "I-Outer", "B-V", "B-C-Outer", "B-Outer"]
    assert verb["description"] == "[Outer: a b] [V: c] [C-Outer: d] [Outer: e]"
