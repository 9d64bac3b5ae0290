import pytest

from rolecast import Annotation, Role, Sentence
from rolecast.experiments import splits


def make_exemplar(text, lemma, pos="VERB"):
    roles = (Role("Agent", ((0, 2),)),)
    return Sentence(text, annotations=[Annotation("F", ((3, 6),), roles, lemma, pos)])


@pytest.fixture(autouse=True)
def small_framenet(monkeypatch):
    exemplars = [
        make_exemplar(f"We ran {letter} {index}", f"verb{letter}")
        for letter in "abcdef"
        for index in range(200)
    ]
    exemplars += [
        make_exemplar(original.text + " .", splits.get_lemma(original)) for original in exemplars
    ]
    exemplars += [make_exemplar(f"We run {index}", "run", "NOUN") for index in range(20)]
    monkeypatch.setattr(splits, "read", lambda name: exemplars if "exemplars" in name else [])
    monkeypatch.setattr(splits, "_NARROW_VERB_COUNT", 2)
    yield
    for cached_function in (
        splits._load_exemplars,
        splits._partition_exemplars,
        splits.load_labeled_pool,
    ):
        cached_function.cache_clear()


def collect_texts(sentences):
    return {sentence.text for sentence in sentences}


def collect_lemmas(sentences):
    return {sentence.annotations[0].lemma for sentence in sentences}


def test_few_seeds_parts_are_disjoint_and_deduplicated():
    split = splits.few_seeds("wide", 1000, 0)
    sentences = split.seeds + split.dev + split.test
    assert len(sentences) == len(collect_texts(sentences)) == 1200
    assert 80 < len(split.test) < 160
    assert not collect_texts(splits.load_labeled_pool()) & collect_texts(split.test)


def test_few_seeds_sizes_are_nested_and_draws_differ():
    two, three = splits.few_seeds("wide", 2, 0).seeds, splits.few_seeds("wide", 3, 0).seeds
    other = splits.few_seeds("wide", 2, 1).seeds
    assert (
        len(two) == 12
        and collect_texts(two) < collect_texts(three)
        and collect_texts(two) != collect_texts(other)
    )


def test_narrow_benchmark_tests_only_seeded_verbs():
    draws = [splits.few_seeds("narrow", 3, draw) for draw in range(3)]
    assert all(
        len(split.seeds) == 6 and collect_lemmas(split.seeds) == collect_lemmas(split.test)
        for split in draws
    )
    assert len({frozenset(collect_lemmas(split.seeds)) for split in draws}) > 1


def test_custom_data_is_split_by_text_and_sampled_per_unit():
    data = [make_exemplar(f"We ran {verb} {row}", verb) for verb in "ab" for row in range(60)]
    full_split = splits.split_by_text(data)
    split = splits.sample_seeds_per_unit(full_split, 2, 0)
    assert len(full_split.seeds + full_split.dev + full_split.test) == 120
    assert len(split.seeds) == 4 and collect_lemmas(split.seeds) == {"a", "b"}
    assert split.test and not collect_texts(full_split.seeds) & collect_texts(
        split.dev + split.test
    )
