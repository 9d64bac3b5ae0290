"""The page, in Chromium, and its main paths in Firefox too."""

import pytest
from review_app import fake_labeler
from review_app.client import wait_until
from review_app.examples import (
    BALL,
    EMOJI,
    SALE,
    TRAY,
    build_seed,
    build_suggestion,
    build_suggestions,
    build_tray_suggestions,
    get_fillers,
    get_targets,
)

from rolecast import Sentence, formats
from rolecast.data.inventory import Frame, RoleType

pytestmark = [pytest.mark.browser, pytest.mark.slow]
in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

INVENTORY = {
    "Abandoning": Frame(definition="It is left."),
    "Impact": Frame({"Impactor": RoleType("Core"), "Impactee": RoleType("Core")}, "It hits."),
    "Landing": Frame({"Time": RoleType("Peripheral", "When it lands.")}, "It lands."),
    "Setting_up": Frame({"Maker": RoleType("Core", "Who.")}, "It begins.", [("found", "VERB")]),
}


@in_both_browsers
def test_page_accepts_resizes_span_after_emoji_and_undoes_after_reload(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    assert (tab.get_text(), tab.get_text("#seed-sentence")) == (
        BALL,
        "A branch thudded against the roof.",
    )
    tab.press_keys("a")
    tab.drag(tab.locate_element("#sentence .handle.start"), tab.locate_word("The"))
    tab.press_keys("a", "r")
    assert tab.get_text("#empty-title") == "Everything is decided"
    assert tab.get_text("#estimate") == ""  # no labeler is training
    tab.reload()
    tab.press_keys("u")
    tab.reload()
    assert (tab.get_text(), tab.get_text("#status-counts")) == (
        SALE,
        "1 accepted1 corrected1 to do",
    )
    _, crate = review.export_sentences()
    assert get_fillers(crate) == {"Impactor": "The old crate", "Impactee": "onto the deck"}


@in_both_browsers
def test_typing_triggers_no_shortcut_when_focus_moves(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    tab.press_keys("f")
    tab.type_text("Baking")
    tab.click("[aria-label='Name of Impactor']")
    tab.type_text("Baker")
    for _ in range(3):  # across the row's buttons to the next role
        tab.press_keys("Tab")
        tab.type_text("rasa")
    tab.press_keys("Enter")
    tab.type_text("Baker")  # no input has the focus
    assert review.count_statuses() == {"pending": 3, "draft": 1}
    tab.click("#accept")
    [ball] = review.export_sentences()
    assert get_targets(ball) == [("Baking", "thudded")]
    assert get_fillers(ball) == {"Baker": "The ball", "rasa": "into the net"}


def test_double_click_acts_once(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    tab.click("[aria-label='Remove Impactor']", click_count=2)
    tab.click("#accept", click_count=2)
    [ball] = review.export_sentences()
    assert get_fillers(ball) == {"Impactee": "into the net"}


def test_ime_composition_triggers_no_shortcut(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    session = tab.page.context.new_cdp_session(tab.page)

    def compose_word(letters, word):
        for end, letter in enumerate([*letters, "Enter"], 1):
            key = {"type": "rawKeyDown", "key": letter, "windowsVirtualKeyCode": 229}
            session.send("Input.dispatchKeyEvent", key)
            selection = {"selectionStart": 0, "selectionEnd": 0}
            session.send("Input.imeSetComposition", {"text": letters[:end], **selection})
        session.send("Input.insertText", {"text": word})
        tab.press_keys("Enter")

    tab.press_keys("f")
    compose_word("ashi", "衝突")
    tab.select_words("net")
    compose_word("saki", "先")
    tab.press_keys("a")
    [ball] = review.export_sentences()
    assert (get_targets(ball), get_fillers(ball)["先"]) == ([("衝突", "thudded")], "net")


@in_both_browsers
def test_undo_restores_drafts_and_redo_restores_decisions(open_review, open_tab):
    review = open_review([Sentence("Tom sang."), *build_suggestions()])
    tab = open_tab(review)
    tab.select_words("sang")
    tab.type_text("Singing")
    tab.press_keys("Enter", "a", "a")
    for frame in ("Landing", "Trading"):
        tab.fill_input("#frame", frame)
        tab.press_keys("a")
    expected = review.export_sentences()
    tab.press_keys(*"uuuuu")
    assert (review.export_sentences(), review.count_statuses()) == ([], {"pending": 4, "draft": 3})
    assert tab.get_values("#frame", "value") == ["Singing"]
    tab.press_keys(*"yyyy")
    assert (review.export_sentences(), review.count_statuses().get("draft")) == (expected, None)


def test_drafts_persist_and_are_listed_before_export(open_review, open_tab, tmp_path):
    tab = open_tab(open_review())
    tab.fill_input("#frame", "Landing")
    tab.press_keys("ArrowRight")
    tab.click("[aria-label='Remove Impactee']")
    tab.press_keys("s", "a", "s")
    assert tab.get_text("#empty-hint") == "Still open: 2 skipped, 2 drafts."

    tab = open_tab(open_review())  # another server
    tab.click("#export")
    tab.locate_element("#drafts-dialog li")
    assert tab.get_values("#drafts-dialog li") == [
        f"“thudded” in: {BALL}",
        f"“thudded” in: {EMOJI}",
    ]
    tab.click("#drafts-dialog [value=show]")
    wait_until(lambda: tab.get_text("#position") == "1 of 2")
    assert tab.get_values("#frame", "value") == ["Landing"]
    tab.press_keys("a", "x", "u", "y")
    with tab.page.expect_download() as download:
        tab.click("#export")
    download.value.save_as(tmp_path / "reviewed.jsonl")
    exported = list(formats.read(tmp_path / "reviewed.jsonl"))
    assert [*map(get_targets, exported)] == [[("Landing", "thudded")], [("Selling", "sold")]]


@in_both_browsers
def test_targets_of_one_sentence_are_decided_independently(open_review, open_tab):
    review = open_review([*build_tray_suggestions(), *build_suggestions()])
    tab = open_tab(review)
    tab.press_keys("c", "n")
    tab.select_words("broke")
    tab.type_text("Breaking")
    tab.press_keys("Enter", "n")
    tab.select_words("fell")  # already a target
    assert tab.get_values(".tab") == ["fell", "hit", "broke"]
    tab.press_keys("r", "a")
    assert (tab.get_text(), tab.get_text(".tab[aria-pressed=true]")) == (TRAY, "broke")
    tab.press_keys("a")
    [sentence] = review.export_sentences()
    assert get_targets(sentence) == [("Impact", "hit"), ("Breaking", "broke")]
    assert (sentence.rejected, sentence.all_targets) == ([(((9, 13),), "Falling")], True)
    tab.press_keys("ArrowLeft")
    tab.click("#reopen")
    assert not review.export_sentences()[0].all_targets


@pytest.mark.parametrize(
    "navigation_keys", [("ArrowLeft", "ArrowRight"), ()], ids=["browse", "stay"]
)
def test_conflicting_tabs_show_both_versions(open_review, open_tab, navigation_keys):
    review = open_review()
    first, second = open_tab(review), open_tab(review)
    second.fill_input("#frame", "Landing")
    first.fill_input("#frame", "Noise")
    first.press_keys("a")
    second.press_keys(*navigation_keys, "a", "a")
    assert get_targets(review.export_sentences()[0]) == [("Noise", "thudded")]
    assert second.get_values("#versions .label.target", "title") == ["Landing", "Noise"]
    second.click("#versions button")
    second.press_keys("a")
    first.press_keys("u")
    assert "changed elsewhere" in first.get_text("#error")
    assert get_targets(review.export_sentences()[0]) == [("Landing", "thudded")]


def test_seed_from_earlier_input_can_be_deleted(open_review, open_tab):
    open_review([Sentence("Tom sang.")]).submit("accept", frame="Singing", target=[[4, 8]])
    review = open_review()
    tab = open_tab(review, "status=decided")
    assert tab.get_text() == "Tom sang."
    tab.press_keys("x")
    assert (review.export_sentences(), tab.get_values(".tab")) == ([], ["No target yet"])
    tab.press_keys("u")
    assert get_targets(review.export_sentences()[0]) == [("Singing", "sang")]


def test_position_and_empty_state_reflect_filters(open_review, open_tab):
    tab = open_tab(open_review(), "order=confident&frame=Impact")
    assert (tab.get_text(), tab.get_text("#position")) == (BALL, "1 of 2")
    tab.press_keys("a")
    tab.reload()
    assert (tab.get_text(), tab.get_text("#position")) == (EMOJI, "1 of 1")
    tab.press_keys("s")
    assert tab.get_text("#empty-title") == "Nothing left under these filters"
    assert tab.get_text("#empty-hint") == "Still open: 1 to do, 1 skipped."
    tab.fill_input("[name=lemma]", "sell")
    assert tab.get_text("#empty-title") == "Nothing matches"
    tab.click("#show-pending")
    tab.press_keys("a")
    assert tab.get_values("#empty-state button") == ["Show the skipped targets"]
    tab.click("#show-skipped")
    tab.press_keys("a")
    assert tab.get_text("#empty-title") == "Everything is decided"


def test_small_viewport_scrolls_to_next_sentence(open_review, open_tab):
    def is_sentence_visible():
        box, footer = tab.get_values("#sentence, footer", "getBoundingClientRect().toJSON()")
        return box["top"] >= 0 and box["bottom"] <= footer["top"]

    tab = open_tab(open_review())
    tab.page.set_viewport_size({"width": 700, "height": 500})
    tab.evaluate("scrollTo(0, 999)")
    assert not is_sentence_visible()
    tab.press_keys("a")
    assert is_sentence_visible()


@in_both_browsers
def test_labels_stay_next_to_words_in_bidirectional_text(open_review, open_tab):
    text = "Zeta Labs רכשה אתמול את החברה הקטנה"
    review = open_review([build_suggestion(text, "רכשה", "Buying", Buyer="Zeta", Unit="Labs")])
    tab = open_tab(review)
    words = ("Zeta", "Labs", "רכשה", "אתמול")
    zeta, labs, bought, yesterday = (tab.locate_word(word)[0] for word in words)
    buyer, unit = (tab.locate_element(f"#sentence [title={role}]")[0] for role in ("Buyer", "Unit"))
    assert yesterday < bought < unit < labs < buyer < zeta
    tab.drag(tab.locate_element("#sentence .handle.end.target"), tab.locate_word("אתמול"))
    tab.click("#whole-words")
    tab.drag(
        tab.locate_element("#sentence > :nth-last-child(4)"),
        tab.locate_element("#sentence > :last-child"),
    )
    tab.type_text("Size")
    tab.press_keys("Enter", "a")
    [sentence] = review.export_sentences()
    assert (get_targets(sentence), get_fillers(sentence)["Size"]) == (
        [("Buying", "רכשה אתמול")],
        "קטנה",
    )


def test_search_highlights_matches(open_review, open_tab):
    tab = open_tab(open_review([Sentence("Two cafeterias."), Sentence("🙂 The cafe\u0301 shut.")]))
    tab.click("[name=whole_words]")
    tab.press_keys("/")
    tab.type_text("CAFE")
    tab.press_keys("Enter")
    assert (tab.get_values(".match"), tab.get_text("#position")) == (["cafe\u0301"], "1 of 1")


@in_both_browsers
def test_autocomplete_offers_frames_and_roles_with_hints(open_review, open_tab):
    review = open_review([Sentence("Ida founded it at dawn.")], INVENTORY)
    tab = open_tab(review)
    tab.select_words("founded")
    tab.locate_element("#menu li")
    assert tab.get_values("#menu li")[:2] == ["Setting_uplikelyIt begins.", "AbandoningIt is left."]
    tab.type_text("Landng")
    tab.press_keys("Enter")
    assert tab.get_text("#frame-hint") == "Not in the inventory. Did you mean Landing?"
    tab.click("#use-similar-name")
    tab.select_words("dawn", "at")
    tab.click("#picker-options b", "Time")
    assert not tab.get_values(".unknown-role, #frame-hint")
    tab.click("#frame")
    tab.click("#menu b", "Setting_up")
    assert tab.get_values(".unknown-role") == ["not a role of this frame"]
    tab.click("#roles input")
    tab.locate_element("#menu b", "Maker")
    tab.press_keys("ArrowDown", "Enter")
    tab.select_words("Ida")
    tab.press_keys("Enter", "a")  # moves the existing role instead of adding one
    [sentence] = review.export_sentences()
    assert (get_targets(sentence), get_fillers(sentence)) == (
        [("Setting_up", "founded")],
        {"Maker": "Ida"},
    )


def test_rename_updates_all_decisions(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    tab.press_keys("a")
    for button, name in (("#rename-frame", "Bump"), ("#roles .rename", "Mover")):
        tab.click(button)
        tab.type_text(name)
        tab.press_keys("Enter")
        wait_until(lambda name=name: name in tab.get_values("#sentence .label", "title"), 30)
    [ball] = review.export_sentences()
    assert (get_targets(ball), [*get_fillers(ball)]) == (
        [("Bump", "thudded")],
        ["Mover", "Impactee"],
    )
    tab.press_keys("u", "u")
    assert tab.get_values("#sentence .label", "title") == ["Impactor", "Impact", "Impactee"]


def test_keyboard_annotates_raw_text(open_review, open_tab):
    review = open_review([Sentence("Nothing here."), Sentence("Old Tom sang and danced.")])
    tab = open_tab(review)
    tab.press_keys("a")
    assert "Mark the target first" in tab.get_text("#error")
    tab.press_keys("c", "r", "w", "ArrowRight", "ArrowRight", "Enter")
    tab.type_text("Singing")
    tab.press_keys("Enter", "w", "Enter")
    tab.type_text("Singer")
    tab.press_keys("Enter", "w", "ArrowRight", "Enter")
    tab.type_text("sing")
    tab.press_keys("Shift+Enter", "a")
    empty, song = review.export_sentences()
    assert (empty.annotations, empty.all_targets) == ([], True)
    assert (get_targets(song), get_fillers(song)) == ([("Singing", "sang")], {"Singer": "Old Tom"})


def test_page_does_not_advance_until_edits_are_saved(open_review, open_tab):
    review = open_review()
    tab = open_tab(review)
    tab.page.route("**/api/d*/*", lambda route: route.abort())
    tab.fill_input("#frame", "Landing")
    tab.press_keys("ArrowRight", "a")
    assert (tab.get_text(), "does not respond" in tab.get_text("#error")) == (BALL, True)
    tab.page.unroute_all()
    tab.evaluate("[1, 2, 3].forEach(() => document.querySelector('#accept').click())")
    tab.wait_until_idle()
    assert (tab.get_text(), review.count_statuses()) == (EMOJI, {"pending": 2, "corrected": 1})


def test_trainer_leaves_displayed_sentence_unchanged_and_saves(
    open_review, open_tab, tmp_path, monkeypatch
):
    seeds = [build_seed(f"We {word}.", word, "Song", Who="We") for word in ("sang", "hummed")]
    config = fake_labeler.build_config(tmp_path, seeds)
    tab = open_tab(open_review(fake_labeler.build_corpus()[1:], config=config), "")
    assert tab.get_text("#trainer-status").startswith("Mark 1 more seed")
    tab.select_words("danced")
    tab.type_text("Dance")
    tab.press_keys("Enter")
    tab.select_words("Bob")
    tab.type_text("Who")
    tab.press_keys("Enter", "a")
    wait_until(lambda: "trained on 3 sentences" in tab.get_text("#trainer-status"))
    assert (tab.get_text(), tab.get_values(".tab")) == ("Cy hummed.", ["No target yet"])
    tab.press_keys("s")
    assert (tab.get_text(), tab.get_values(".tab")) == ("Di sang.", ["sang"])
    tab.press_keys("s")
    assert tab.get_text() == "Flo hummed."
    tab.press_keys("s")
    assert (tab.get_text(), tab.get_values(".tab")) == ("Ed danced and sang.", ["danced", "sang"])
    tab.click("#save-model")
    wait_until(lambda: "corpus.txt.events.csv" in tab.get_text("#save-status"))


def test_user_html_is_rendered_as_text(open_review, open_tab):
    markup = "<img src=x onerror=alert(1)>\"'><u>&amp;</u>"
    text = f"{markup} hit home"
    sentence = build_suggestion(text, "hit", markup, markup, **{markup: markup})
    sentence.id = sentence.annotations[0].source["seed"] = markup
    roles = {markup: RoleType("Core", markup), f"{markup}2": RoleType()}
    tab = open_tab(open_review([sentence], {markup: Frame(roles, markup)}))
    tab.select_words("home")
    assert (tab.get_text(), tab.get_values("#sentence .label", "title")[0]) == (text, markup)
    assert tab.get_text("#definition") == tab.get_text("#roles .definition") == markup
    assert markup in tab.get_text("#picker-options")
    assert tab.evaluate("document.querySelectorAll('u, img[src=x]').length") == 0
