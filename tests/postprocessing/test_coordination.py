import pytest

import rolecast
from rolecast.data.rendering import render_sentence
from rolecast.postprocessing.coordination import merge_events, split_events
from rolecast.postprocessing.lists import merge_lists, split_list, split_lists
from rolecast.postprocessing.quotations import extend_quotations


def parse(*lines):
    (sentence,) = rolecast.read("\n".join(lines))
    return sentence


def list_items(words):
    text = f"We saw {words} there."
    return [text[start:end] for start, end in split_list(text, (7, 7 + len(words)))]


@pytest.mark.parametrize(
    "items",
    [
        ["ropes", ", ", "lamps", " and ", "nets"],
        ["two vans", ", ", "a plow", ", and ", "a grader"],
        ["from Ines Varga", " and ", "Omar Reyes"],
        ["Odile", " and\n", "her brother"],
        ["his wife", " and ", "children"],
        ["a kiln (new and cheap)", " as well as ", "a loom"],
        ["Lyon, France", ", and ", "Turin"],
        ["on May 3, 1911", " and ", "June 5, 1912"],
    ],
)
def test_list_is_split(items):
    assert list_items("".join(items)) == items[::2]


@pytest.mark.parametrize(
    "words",
    [
        "Smith and Sons",
        "Trinidad and Tobago",
        "Johnson and Johnson",
        "the Food and Drug Administration",
        "Paris, France",
        "Ines Varga, the treasurer",
        "Ines Varga, a writer and poet",
        "his brother, Theo, and a friend",
        "a writer and poet",
        "red and white wines",
        "Pierre and Marie Curie",
        "the history of France and Spain",
        "March 3, 1911",
        "between 1990 and 1995",
        "3 and 4 May 1911",
        "two hundred and fifty",
        "ropes or lamps",
        "that ropes and lamps were sold",
        "to change his mind and return",
        '"Salt and Iron"',
    ],
)
def test_phrase_is_not_split(words):
    assert list_items(words) == [words]


def test_split_lists_inverts_merge_lists():
    seed = parse("[Bo]Buyer [bought]*Purchase [ropes]Item, [lamps]Item#2 and [nets]Item#3.")
    merged = merge_lists(seed)
    assert render_sentence(merged) == "[Bo]Buyer [bought]*Purchase [ropes, lamps and nets]Item."
    assert split_lists(merged) == seed


def test_list_inside_larger_phrase_is_not_merged():
    seed = parse("We [stirred]*Mixing a solution of [salt]Item and [soda]Item#2.")
    assert merge_lists(seed) == seed


GAPPED = [
    "[Bo]A [bought]*F [a kiln]B [for $90]C and a loom for $65 [on Friday]D.",
    "[Bo]A [bought]*F a kiln for $90 and [a loom]B [for $65]C [on Friday]D.",
]
RESPECTIVE = [
    "[Bo]A and Ida [bought]*F [a kiln]B and a loom, respectively, [in May]C.",
    "Bo and [Ida]A [bought]*F a kiln and [a loom]B, respectively, [in May]C.",
]


@pytest.mark.parametrize(
    "prediction",
    [
        GAPPED[0],
        "[Bo]A [bought]*F [a kiln for $90 and a loom]B [for $65]C [on Friday]D.",
        "[Bo]A [bought]*F [a kiln]B [for $90]C and [a loom]B#2 for $65 [on Friday]D.",
    ],
)
def test_gapping_gives_two_events(prediction):
    assert render_sentence(split_events(parse(prediction))).splitlines() == GAPPED


@pytest.mark.parametrize(
    "prediction",
    [
        "[Bo and Ida]A [bought]*F [a kiln and a loom]B, [respectively]D, [in May]C.",
        "[Bo]A and [Ida]A#2 [bought]*F [a kiln]B and a loom, respectively, [in May]C.",
    ],
)
def test_respectively_gives_two_events(prediction):
    assert render_sentence(split_events(parse(prediction))).splitlines() == RESPECTIVE


@pytest.mark.parametrize(
    "lines",
    [
        [
            "[Rents]A [rose]*F [by 2%]B [in 2019]C, 3% in 2020 and 4% last year.",
            "[Rents]A [rose]*F by 2% in 2019, [3%]B [in 2020]C and 4% last year.",
            "[Rents]A [rose]*F by 2% in 2019, 3% in 2020 and [4%]B [last year]C.",
        ],
        [
            "[In May]C, [sales]A [rose]*F [3%]B and profits 5%.",
            "[In May]C, sales [rose]*F 3% and [profits]A [5%]B.",
        ],
        [
            "[Bo]A [bought]*F [a kiln]B and Ida a loom.",
            "Bo [bought]*F a kiln and [Ida]A [a loom]B.",
        ],
        [
            "[We]A [hired]*F [Bo]B as [a cook]C and Ida as a driver.",
            "[We]A [hired]*F Bo as a cook and [Ida]B as [a driver]C.",
        ],
        ["[Bo]A was [born]*F [in 1900]B and educated in 1910."],
        ["[Bo]A [buys]*F [kilns]B [for $5]C and sells looms for $6."],
        ["[Bo]A [bought]*F [a kiln]B [in May]C and the shop in Rome closed."],
        ["[Bo]A [sold]*F [cars]B [in France and Spain]C [in 1990]D."],
        ["[Bo and Ida]A [paid]*F [$3 and $5 million]B, respectively."],
        ["[Bo and Ida]A [met]*F [Al and Jo]B, who are 3 and 5, respectively."],
    ],
)
def test_first_conjunct_determines_events(lines):
    assert render_sentence(split_events(parse(lines[0]))).splitlines() == lines


@pytest.mark.parametrize("lines", [GAPPED, GAPPED[::-1], RESPECTIVE])
def test_split_events_inverts_merge_events(lines):
    merged = merge_events(parse(*lines))
    assert len(merged.annotations) == 1
    assert sorted(render_sentence(split_events(merged)).splitlines()) == sorted(lines)


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        (
            "“It broke. [Nobody came]A,” [she]B [said]*F.",
            "“[It broke. Nobody came]A,” [she]B [said]*F.",
        ),
        ("[“Who came?”]A [Bo]B [asked]*F.", "“[Who came?]A” [Bo]B [asked]*F."),
        ("“It broke. [Nobody]A [came]*F,” she said.", "“It broke. [Nobody]A [came]*F,” she said."),
    ],
)
def test_quotation_is_one_filler(prediction, expected):
    assert render_sentence(extend_quotations(parse(prediction))) == expected
