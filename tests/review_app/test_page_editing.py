"""Conflicts, latency, undo, ordering and layout on the page, and its list of decisions."""

from itertools import pairwise

import pytest
from review_app.client import wait_until
from review_app.examples import (
    BALL,
    EMOJI,
    SALE,
    TRAY,
    build_seed,
    build_suggestion,
    build_suggestions,
    find_spans,
    get_fillers,
    get_targets,
)

from rolecast import Sentence
from rolecast.data.inventory import Frame, RoleType
from rolecast.formats.jsonl import to_record

pytestmark = [pytest.mark.browser, pytest.mark.slow]

LATENCY_SECONDS = 0.2
SMALL_VIEWPORT = {"width": 1100, "height": 650}


def test_no_target_is_reopened_by_new_frame(open_review, open_tab):
    review = open_review([Sentence("Tom sang."), *build_suggestions()[:1]])
    tab = open_tab(review)
    tab.press_keys("r")
    assert review.export_sentences()[0].all_targets
    tab.fill_input("#frame", "Landing")
    tab.press_keys("a")
    assert [sentence.text for sentence in review.export_sentences()] == [BALL]
    assert (tab.get_text(), "Landing" in tab.get_text("#reopened-note")) == ("Tom sang.", True)
    tab.press_keys("r")
    assert tab.get_text("#empty-title") == "Everything is decided"
    assert review.export_sentences()[0].all_targets


def test_no_other_target_is_reopened_with_new_target_active(open_review, open_tab):
    review = open_review()
    review.submit("accept")
    review.submit("reject", review.get_view(status="accepted") | {"targetId": ""})
    review.submit("accept", frame="Landing")
    tab = open_tab(review)
    assert (tab.get_text(), tab.get_text(".tab[aria-pressed=true]")) == (BALL, "No target yet")
    tab.press_keys("r")
    assert (tab.get_text(), review.export_sentences()[0].all_targets) == (SALE, True)


def test_no_target_conflicts_with_seed_from_other_tab(open_review, open_tab):
    review = open_review([Sentence("Tom sang.")])
    tab = open_tab(review)
    review.submit("accept", frame="Singing", target=[[4, 8]])
    tab.press_keys("r")
    assert "another tab" in tab.get_text("#error")
    assert (tab.get_values(".tab"), review.export_sentences()[0].all_targets) == (["sang"], False)


@pytest.mark.parametrize("action", ["edit", "accept"])
def test_old_role_name_conflicts_with_rename_from_other_tab(open_review, open_tab, action):
    review = open_review()
    tab = open_tab(review)
    review.post("rename", frame="Impact", role="Impactor", newName="Mover")
    tab.click({"edit": "[aria-label='Remove Impactee']", "accept": "#accept"}[action])
    assert "renamed in another tab" in tab.get_text("#error")
    assert tab.get_values("#versions .label:not(.target)", "title")[0] == "Impactor"
    tab.press_keys("a")
    assert review.export_sentences() == []
    tab.click("#versions li:last-child button")
    tab.press_keys("a")
    assert list(get_fillers(review.export_sentences()[0])) == ["Mover", "Impactee"]


def test_conflict_shows_event_of_each_version(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    tab.click("#factuality [value=possible]")
    review.submit("accept", factuality="negated")
    tab.press_keys("a")
    events = [details.split(" · ")[1] for details in tab.get_values("#versions .details")]
    assert events == ["Event: Possible", "Event: Negated"]


def test_reject_ignores_edited_frame(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    tab.fill_input("#frame", "Landing")
    tab.press_keys("r")
    assert review.export_sentences()[0].rejected == [(find_spans(BALL, "thudded"), "Impact")]


@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_accept_keeps_chosen_event(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    tab.click("#factuality [value=negated]")
    tab.press_keys("a")
    assert review.export_sentences()[0].annotations[0].factuality == "negated"
    assert tab.get_values("#factuality :checked", "value") == [""]


def test_typing_during_latency_edits_next_sentence(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    review.latency_seconds = LATENCY_SECONDS
    tab.page.keyboard.type("afcarrying", delay=50)  # the response arrives in the middle of the word
    tab.press_keys("Enter")
    assert (tab.get_text(), tab.get_values("#frame", "value")) == (EMOJI, ["carrying"])
    assert review.count_statuses() == {"accepted": 1, "pending": 2, "draft": 1}
    tab.press_keys("a", "f")
    assert list(map(get_targets, review.export_sentences())) == [
        [("Impact", "thudded")],
        [("carrying", "thudded")],
    ]


def test_typing_during_latency_triggers_no_shortcut_after_last_sentence(open_review, open_tab):
    review = open_review(build_suggestions()[:1])
    tab = open_tab(review)
    review.latency_seconds = LATENCY_SECONDS
    tab.page.keyboard.type("afuuuuuuuu", delay=50)
    tab.wait_until_idle()
    assert review.count_statuses() == {"accepted": 1}


def test_confident_order_and_meter_follow_each_target(open_review, open_tab):
    sentences = [
        build_suggestion(TRAY, "fell", confidence=0.42),
        build_suggestion(TRAY, "hit", confidence=0.98),
        build_suggestion(SALE, "sold", confidence=0.8),
    ]
    tab = open_tab(open_review(sentences), "order=confident")
    tab.press_keys("ArrowRight", "ArrowRight")
    assert (tab.get_text("#confidence b"), tab.get_text("#position")) == ("42%", "3 of 3")
    tab.press_keys("ArrowLeft", "ArrowLeft")
    for expected in (98, 80, 42):
        assert tab.get_values("meter", "value") == [expected]
        assert tab.get_values("meter", "max") == [100]
        tab.press_keys("a")


def test_role_badges_are_accurate_and_leave_name_visible(open_review, open_tab):
    sentence = build_suggestion(EMOJI, "thudded", Impactor="crate", Time_of_the_day="at dawn")
    for role in sentence.annotations[0].roles:
        role.extra["origin"] = "added"
    tab = open_tab(open_review([sentence], {"Impact": Frame({"Impactor": RoleType("Core")})}))
    tab.page.set_viewport_size(SMALL_VIEWPORT)
    assert tab.get_values("#roles li:first-child .badge") == []
    assert tab.get_values("#roles .badge") == ["not in the seed", "not a role of this frame"]
    assert tab.get_values("#roles input", "scrollWidth") == tab.get_values(
        "#roles input", "clientWidth"
    )


def test_repeated_undo_clicks_all_apply_and_restore_discarded_draft(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    tab.fill_input("#frame", "Landing")
    tab.press_keys("x", "a", "a")
    review.latency_seconds = LATENCY_SECONDS / 2
    tab.click("#undo", click_count=3)
    assert review.count_statuses() == {"pending": 3, "draft": 1}
    assert (tab.get_text(), tab.get_values("#frame", "value")) == (BALL, ["Landing"])


def test_alignment_loads_on_demand_and_fits_small_viewport(open_review, open_tab, monkeypatch):
    drawn_texts = []

    def draw_svg(sentence, annotation):
        drawn_texts.append(sentence.text)
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" width="1400" height="900" viewBox="0 0 14 9"/>'
        )

    monkeypatch.setattr("rolecast.expansion.visualization.draw_svg", draw_svg)
    sentences = build_suggestions()
    sentences[1].annotations[0].source["alignment"] = {"links": []}
    tab = open_tab(open_review(sentences))
    tab.page.set_viewport_size(SMALL_VIEWPORT)
    tab.press_keys("d", "a")
    assert (tab.get_text(), drawn_texts) == (EMOJI, [])
    tab.press_keys("d")
    wait_until(lambda: tab.get_values("#alignment img", "naturalWidth") == [1400])
    [box] = tab.get_values("#alignment img", "getBoundingClientRect().toJSON()")
    assert 0 < box["left"] < box["right"] < SMALL_VIEWPORT["width"]
    assert 0 < box["top"] < box["bottom"] < SMALL_VIEWPORT["height"]
    assert box["width"] / box["height"] == pytest.approx(14 / 9, rel=0.01)
    tab.press_keys("d")
    assert (tab.get_values("#alignment"), drawn_texts) == ([], [EMOJI])


def test_alignment_weights_of_crossing_links_do_not_overlap(open_review, open_tab):
    sentence = build_suggestion("Al so go", "go", "Go", Who="Al")
    edges = [[0, 1, "nsubj"], [0, 2, "advmod"]]
    sentence.annotations[0].source |= {
        "seed_sentence": to_record(build_seed("Go Bo on", "Go", "Go", Who="Bo")),
        "alignment": {
            "alpha": 0.55,
            "seed_nodes": [[0, 2], [3, 5], [6, 8]],
            "seed_edges": edges,
            "nodes": [[6, 8], [0, 2], [3, 5]],
            "edges": edges,
            "links": [[0, 0, 0.9], [1, 1, 0.8], [2, 2, 0.7]],
        },
    }
    tab = open_tab(open_review([sentence]))
    tab.press_keys("d")
    tab.page.goto(tab.get_values("#alignment img", "src")[0])
    texts, boxes = (
        tab.get_values("text"),
        tab.get_values("text", "getBoundingClientRect().toJSON()"),
    )
    weight_boxes = [boxes[texts.index(weight)] for weight in ("0.90", "0.80", "0.70")]
    assert all(left["right"] < right["left"] for left, right in pairwise(weight_boxes))


def test_frame_field_offers_frames_of_typed_word(open_review, open_tab):
    inventory = {
        "Trade": Frame(lexical_units=[("sell", "VERB")]),
        "Market": Frame(definition="Where people sell things."),
    }
    tab = open_tab(open_review(inventory=inventory))
    tab.press_keys("f")
    tab.type_text("sold")
    wait_until(lambda: tab.get_values("#menu b") == ["Selling", "Trade", "Market"], timeout=10)


def test_decision_list_searches_pages_and_reopens(open_review, open_tab):
    empty_sentences = [Sentence(f"Line {index}.") for index in range(50)]
    review = open_review([*empty_sentences, *build_suggestions()])
    for decision in ["reject"] * 50 + ["accept", "reject"]:
        review.submit(decision)
    tab = open_tab(review)
    tab.press_keys("l")
    assert tab.get_values("#decisions .badge")[:3] == ["Rejected", "Accepted", "No target"]
    assert len(tab.get_values("#decisions li")) == 50
    tab.click("#more-decisions")
    wait_until(lambda: len(tab.get_values("#decisions li")) == 52)
    tab.fill_input("#decisions input", "impa")
    wait_until(lambda: tab.get_values("#decisions .sentence") == [EMOJI, BALL])
    tab.press_keys("ArrowDown", "Enter")
    assert (tab.get_text(), tab.get_text("#status")) == (EMOJI, "Rejected")
    tab.press_keys("ArrowRight")
    assert tab.get_text() == SALE
    tab.press_keys("ArrowLeft", "a")
    assert (tab.get_text(), review.count_statuses()["accepted"]) == (SALE, 2)


@pytest.mark.parametrize(
    ("pragma", "reset", "cause"),
    [
        ("max_page_count = 1", "max_page_count = 1000", "disk is full"),
        ("query_only = ON", "query_only = OFF", "readonly"),
    ],
)
def test_decision_on_full_or_read_only_disk_is_reported_and_retried(
    open_review, open_tab, pragma, reset, cause
):
    sentence = build_suggestions()[0]
    sentence.extra["note"] = "x" * 10_000  # needs new database pages
    review = open_review([sentence])
    database = review.repository.journal._database
    tab = open_tab(review)
    database.execute(f"PRAGMA {pragma}")
    tab.click("[aria-label='Remove Impactee']")
    tab.press_keys("a")
    assert (tab.get_text(), cause in tab.get_text("#error")) == (BALL, True)
    assert review.count_statuses() == {"pending": 1}
    database.execute(f"PRAGMA {reset}")
    tab.press_keys("a")
    assert get_fillers(review.export_sentences()[0]) == {"Impactor": "The ball"}


def test_export_to_unwritable_disk_is_reported(open_review, open_tab, tmp_path, monkeypatch):
    review = open_review()
    review.submit("accept")
    tab = open_tab(review)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    tab.click("#export")
    wait_until(lambda: "cannot be written" in tab.get_text("#error"), timeout=10)
