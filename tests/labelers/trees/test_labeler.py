"""The `paper` and `shared` labelers, through `rolecast.train` and `Model.label`."""

from dataclasses import replace
from functools import partial

import pytest
from toy import add_annotation, build_parsed_sentence, generate_treebank, get_role_fillers

import rolecast
from rolecast import Annotation, Negative, Role, RolecastError, Sentence
from rolecast.data.inventory import Frame, RoleType
from rolecast.labelers.weighting import compute_sample_weights

pytestmark = pytest.mark.slow  # compiles the Numba kernels, and parses with spaCy

train = partial(rolecast.train, labeler="shared")
both_labelers = pytest.mark.parametrize("labeler", ["paper", "shared"])


def build_run_sentence(subject, direct_object, frame=None):
    """Build "<subject> runs <direct_object>", with an annotation if `frame` is given."""
    sentence = build_parsed_sentence(
        f"{subject}/{subject}/NOUN/2/nsubj runs/run/VERB/0/root "
        f"{direct_object}/{direct_object}/NOUN/2/obj",
        "ud",
    )
    return add_annotation(sentence, frame, "runs", Runner=subject) if frame else sentence


def build_run_sentences(count, direct_object, frame=None):
    return [build_run_sentence(f"m{index}", direct_object, frame) for index in range(count)]


def reject_verb(sentence, frame=""):
    return replace(sentence, rejected=[Negative((sentence.graph.spans[1],), frame)])


def predict_frames(model, *sentences):
    return [
        [annotation.frame for annotation in sentence.annotations]
        for sentence in model.label(sentences)
    ]


LEADING_SEEDS = [
    build_run_sentence(f"n{index}", direct_object, "Leading")
    for index, direct_object in enumerate(["firm", "shop"] * 4)
]


@both_labelers
@pytest.mark.parametrize("heads_only", [False, True])
def test_labeler_predicts_identically_after_loading(labeler, heads_only, tmp_path):
    seeds = generate_treebank(120, 0, heads_only=heads_only)
    gold = generate_treebank(60, 1, heads_only=heads_only)
    predictions = train(seeds, tmp_path / "model", labeler=labeler).label(gold)
    assert list(rolecast.label(tmp_path / "model", gold)) == predictions
    report = rolecast.evaluate(gold, predictions)
    assert report.frame_accuracy == 100
    # Two roles differ only in morphological case, which only `shared` uses.
    assert report.f1 > (97 if labeler == "shared" else 75)
    assert {sentence.annotations[0].heads_only for sentence in predictions} == {heads_only}
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {
        ".json",
        ".md",
        ".safetensors",
    }


@both_labelers
def test_labeler_predicts_role_on_target_and_discontinuous_role(labeler):
    def build_sentence(speaker, first, second):
        sentence = build_parsed_sentence(
            f"{first}/{first}/NOUN/3/ccomp {speaker}/{speaker}/NOUN/3/nsubj "
            f"yelled/yell/VERB/0/root {second}/{second}/NOUN/3/parataxis",
            "ud",
        )
        add_annotation(sentence, "Saying", "yelled", Speaker=speaker, Manner="yelled")
        spans = sentence.graph.spans
        sentence.annotations[0].roles += (Role("Message", (spans[0], spans[3])),)
        return sentence

    model = train([build_sentence(f"s{i}", f"a{i}", f"b{i}") for i in range(12)], labeler=labeler)
    [prediction] = model.label([build_sentence("ann", "come", "here")], "targets")
    expected = {"Message": "come here", "Speaker": "ann", "Manner": "yelled"}
    assert get_role_fillers(prediction) == expected


@both_labelers
def test_labeler_keeps_multiple_fillers_of_role_separate(labeler):
    def build_sentence(first, second):
        parse = f"mix/mix/VERB/0/root {first}/{first}/NOUN/1/obj {second}/{second}/NOUN/1/obl"
        sentence = add_annotation(build_parsed_sentence(parse, "ud"), "Mixing", "mix")
        spans = sentence.graph.spans[1:]
        sentence.annotations[0].roles = tuple(Role("Part", (span,)) for span in spans)
        return sentence

    model = train([build_sentence(f"a{i}", f"b{i}") for i in range(12)], labeler=labeler)
    roles = model(build_sentence("oil", "egg")).annotations[0].roles
    assert [role.spans for role in roles] == [((4, 7),), ((8, 11),)]


@both_labelers
def test_labeler_returns_every_sentence_and_given_annotation_in_order(labeler):
    seeds = ["[Ann]Cook [baked]*Cooking [a pie]Food.", "[We]Cook [baked]*Cooking [rolls]Food."]
    model = train(seeds, labeler=labeler)
    inputs = [
        Sentence(""),
        Sentence("Which river in Peru?", extra={"page": 3}),
        Sentence(
            "We  baked it.",
            annotations=[Annotation("Cooking", ((2, 3),)), Annotation("Unheard_of", ((4, 9),))],
        ),
        Sentence("Zoë baked the café 🙂 cake.", annotations=[Annotation("Cooking", ((4, 9),))]),
    ]
    for given in (None, "targets", "frames"):
        outputs = model.label(inputs, given)
        for output, sentence in zip(outputs, inputs, strict=True):
            assert (output.text, output.extra) == (sentence.text, sentence.extra)
            assert all(0 <= annotation.confidence <= 1 for annotation in output.annotations)
        assert get_role_fillers(outputs[3])["Cook"] == "Zoë"
    labels = [(annotation.frame, annotation.roles) for annotation in outputs[2].annotations]
    assert labels == [("Cooking", ()), ("Unheard_of", ())]
    assert model.label(inputs[:2]) == inputs[:2]
    assert model.label(inputs[:1]) == inputs[:1]


def test_neural_labeler_learns_boundaries_that_differ_from_subtrees():
    def build_sentence(food):
        sentence = build_parsed_sentence(
            f"we/we/PRON/2/nsubj ate/eat/VERB/0/root hot/hot/ADJ/4/amod "
            f"{food}/{food}/NOUN/2/obj today/today/NOUN/4/nmod",
            "ud",
        )
        return add_annotation(sentence, "Eating", "ate", Food=f"hot {food}", Time="today")

    model = train([build_sentence(f"dish{index}") for index in range(30)])
    [prediction] = model.label([build_sentence("rice")], "frames")
    assert get_role_fillers(prediction) == {"Food": "hot rice", "Time": "today"}


def test_neural_labeler_transfers_inventory_role_from_other_frames():
    def has_place(sentence):
        return "Place" in get_role_fillers(sentence)

    seeds = [
        sentence
        for sentence in generate_treebank(160, 0)
        if sentence.annotations[0].frame == "Giving" or not has_place(sentence)
    ]
    gold = list(filter(has_place, generate_treebank(40, 1, verbs={"porta": "Carrying"})))
    inventory = {"Carrying": Frame({"Place": RoleType()})}
    for frames, expected in ((None, False), (inventory, True)):
        predictions = train(seeds, frames=frames).label(gold, "frames")
        assert any(map(has_place, predictions)) == expected


def test_neural_labeler_applies_common_roles_to_unseen_frame():
    seeds, gold = (generate_treebank(count, count, verbs={"dona": "Giving"}) for count in (80, 20))
    for index, sentence in enumerate(seeds + gold):
        sentence.annotations[0].frame = f"give.{index:02d}"
    assert rolecast.evaluate(gold, train(seeds).label(gold, "frames")).f1 > 95


def test_neural_labeler_handles_copulas_light_verbs_and_lowercase_text(tmp_path):
    (tmp_path / "seeds.txt").write_text(
        "[The tea]Thing [is]*Being [warm]State.\n"
        "[Our room]Thing [was]*Being [very dark]State.\n"
        "[We]Getter [got]*Getting [new shoes]Theme.\n"
        "[She]Getter ran to [get]*Getting [some help]Theme.\n"
        "[Ann]Donor [gave]*Giving [a book]Theme [to Tom]Recipient.\n"
        "[he]Donor [gave]*Giving [the car]Theme [to his son]Recipient\n"
        "[They]Donor [gave]*Giving [money]Theme [to bill]Recipient.\n"
    )
    texts = [
        "The soup is cold enough.",
        "They queued to get cheap tickets.",
        "mia gave the keys to mark",
    ]
    soup, tickets, keys = train(tmp_path / "seeds.txt").label(list(map(Sentence, texts)))
    assert get_role_fillers(soup) == {"Thing": "The soup", "State": "cold enough"}
    assert get_role_fillers(tickets, tickets.annotations[-1])["Theme"] == "cheap tickets"
    assert (keys.annotations[0].frame, get_role_fillers(keys)["Recipient"]) == ("Giving", "to mark")


def test_initial_model_improves_f1_on_other_frames():
    initial_model = train(generate_treebank(200, 0, verbs={"dona": "Giving"}))
    seeds, gold = (generate_treebank(size, size, verbs={"porta": "Carrying"}) for size in (4, 60))
    from_scratch, fine_tuned = (
        rolecast.evaluate(gold, train(seeds, start=start).label(gold)).f1
        for start in (None, initial_model)
    )
    assert fine_tuned > from_scratch


def test_target_identifier_trains_on_fully_annotated_sentences():
    def build_sentence(noun, has_object):
        clause = f"{noun}/{noun}/NOUN/2/nsubj runs/run/VERB/0/root"
        clause += " it/it/PRON/2/obj" * has_object
        sentence = build_parsed_sentence(f"{clause} now/now/ADV/2/advmod", "ud")
        add_annotation(sentence, "Time", "now", Event="runs")
        if has_object:
            add_annotation(sentence, "Leading", "runs", Leader=noun)
        return replace(sentence, all_targets=True)

    model = train([build_sentence(f"n{index}", index % 2) for index in range(60)])
    inputs = build_sentence("ann", True), build_sentence("bo", False)
    assert predict_frames(model, *inputs) == [["Leading", "Time"], ["Time"]]


def test_target_identifier_trains_on_empty_sentences_without_downweighting_seeds():
    empty = [replace(sentence, all_targets=True) for sentence in build_run_sentences(3, "risk")]
    inputs = build_run_sentence("ann", "risk"), build_run_sentence("ann", "shop")
    assert predict_frames(train(LEADING_SEEDS + empty), *inputs) == [[], ["Leading"]]

    seeds, gold = generate_treebank(40, 0), generate_treebank(20, 1)
    one_fully_annotated = [replace(seeds[0], all_targets=True), *seeds[1:]]
    assert train(one_fully_annotated).label(gold) == train(seeds).label(gold)


def test_target_identifier_accepts_unknown_verb_only_with_broad_inventory(
    kitchen_model, monkeypatch
):
    text = "The cat has four legs. Zoë roasted a duck. Zoë baked a duck."
    assert [row["target"] for row in rolecast.load(kitchen_model)(text).rows()] == ["baked"]
    monkeypatch.setattr("rolecast.lexicon.frame_priors._MIN_BROAD_VERB_FRAMES", 2)
    assert "roasted" in [row["target"] for row in rolecast.load(kitchen_model)(text).rows()]


@both_labelers
@pytest.mark.parametrize("frame", ["", "Leading"])
def test_negatives_suppress_target(labeler, frame):
    negatives = [reject_verb(sentence, frame) for sentence in build_run_sentences(3, "risk")]
    inputs = build_run_sentence("ann", "risk"), build_run_sentence("ann", "shop")
    baseline = train(LEADING_SEEDS, labeler=labeler)
    assert predict_frames(baseline, *inputs) == [["Leading"], ["Leading"]]
    model = train(LEADING_SEEDS + negatives, labeler=labeler)
    assert predict_frames(model, *inputs) == [[], ["Leading"]]


@both_labelers
def test_negative_for_one_frame_allows_other_frames(labeler):
    seeds = [*LEADING_SEEDS, build_run_sentence("bo", "mile", "Moving")]
    negatives = [reject_verb(sentence, "Leading") for sentence in build_run_sentences(4, "race")]
    query = build_run_sentence("ann", "race")
    assert predict_frames(train(seeds, labeler=labeler), query) == [["Leading"]]
    assert predict_frames(train(seeds + negatives, labeler=labeler), query) == [["Moving"]]

    fully_annotated = [replace(sentence, all_targets=True) for sentence in negatives]
    model = train(seeds + fully_annotated, labeler=labeler)
    [prediction] = model.label([build_run_sentence("ann", "race", "Leading")], "targets")
    assert prediction.annotations[0].frame == "Leading"


def test_negative_overrides_pseudo_label():
    pseudo_labeled = build_run_sentences(3, "risk", "Leading")
    for sentence in pseudo_labeled:
        sentence.annotations[0].confidence = 0.99
    model = train([*LEADING_SEEDS, *map(reject_verb, pseudo_labeled)])
    assert predict_frames(model, build_run_sentence("ann", "risk")) == [[]]


def test_pseudo_labels_train_targets_frames_and_new_lemmas():
    def to_pseudo_labeled(sentence):
        annotations = [replace(annotation, confidence=0.9) for annotation in sentence.annotations]
        return replace(sentence, annotations=annotations, all_targets=True)

    sentences = build_run_sentences(20, "risk") + build_run_sentences(20, "mile", "Moving")
    sentences += generate_treebank(20, 0, verbs={"porta": "Carrying"})
    model = train([*LEADING_SEEDS, *map(to_pseudo_labeled, sentences)])
    inputs = [build_run_sentence("ann", noun) for noun in ("risk", "mile", "shop")]
    inputs += generate_treebank(1, 1, verbs={"porta": "Carrying"})
    assert predict_frames(model, *inputs) == [[], ["Moving"], ["Leading"], ["Carrying"]]
    assert model.labeler.likely_words() == ["run", "porta"]


def test_sense_network_does_not_score_lemma_with_only_pseudo_labels():
    pseudo_labeled = generate_treebank(1, 2, verbs={"trage": "Carrying"})
    pseudo_labeled[0].annotations[0].confidence = 0.9
    seeds = generate_treebank(40, 0, verbs={"dona": "Giving", "porta": "Carrying"})
    seeds += generate_treebank(20, 1, verbs={"dona": "Carrying"})
    model = train(seeds + pseudo_labeled)
    inputs = generate_treebank(20, 3, verbs={"trage": "Carrying"})
    expected = model.label(inputs, "targets")
    for tensor in model.labeler.annotator.frame_model.sense_network.tensors.values():
        if tensor.dtype.kind == "f":
            tensor *= -50
    assert model.label(inputs, "targets") == expected
    assert {sentence.annotations[0].frame for sentence in expected} == {"Carrying"}


def test_pseudo_labels_are_weighted_by_confidence():
    seed, pseudo_label = Annotation("F", ()), Annotation("F", (), confidence=0.5)
    assert compute_sample_weights([seed, pseudo_label], 1).tolist() == [1, 0.5]
    assert compute_sample_weights([seed, *[pseudo_label] * 100], 1)[1:].sum() == pytest.approx(1)
    noisy = generate_treebank(2_000, 2)
    for annotation in (sentence.annotations[0] for sentence in noisy):
        annotation.confidence = 0.02
        annotation.roles = tuple(Role("Place", role.spans) for role in annotation.roles[:1])
    gold = generate_treebank(40, 1)
    assert rolecast.evaluate(gold, train(generate_treebank(200, 0) + noisy).label(gold)).f1 > 90


@pytest.mark.parametrize(
    "text, target, filler",
    [
        ("Bo chop-\nped the nuts.", "chop-\nped", "the nuts"),
        ("Bo sli\u00adced the ﬁsh 🙂.", "sli\u00adced", "the ﬁsh"),
        ("Bo\u200b sliced\u200b the nuts.", "sliced", "the nuts"),
        ("Fry eggs.", "Fry", "eggs"),
        ("Slice tomatoes.", "Slice", "tomatoes"),
    ],
)
def test_parsing_finds_hyphenated_words_and_imperatives_at_original_offsets(
    kitchen_model, text, target, filler
):
    [sentence] = rolecast.load(kitchen_model).label([Sentence(text)])
    assert [sentence.words(annotation.target) for annotation in sentence.annotations] == [target]
    assert filler in [words.removesuffix(" 🙂") for words in get_role_fillers(sentence).values()]


def test_parsing_does_not_treat_initial_noun_as_imperative(kitchen_model):
    texts = ["Slice of ham, please.", "Fry met us at noon.", "Slice prices are rising."]
    assert not any(result.annotations for result in rolecast.load(kitchen_model).pipe(texts))


@pytest.mark.parametrize(
    "seed",
    [
        "[Die Firma]Käufer [kaufte]*Kauf [einen kleinen Verlag]Ware.",
        "[他]Buyer[买]*Buying了[一本书]Goods。",
    ],
)
def test_train_requires_parser_for_non_english_seeds(seed):
    with pytest.raises(RolecastError, match="parser="):
        train([seed])
