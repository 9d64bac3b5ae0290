"""The page while a labeler trains: its suggestions, restarts, and saving the model."""

import csv
import re

import psutil
import pytest
from review_app import fake_labeler
from review_app.client import wait_until
from review_app.examples import build_seed, get_targets

from rolecast import Sentence

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def open_trained_review(open_review, output_directory, sentences=None, **frames):
    frames = {"sang": "Song", "danced": "Dance", "hummed": "Song"} | frames
    seeds = [build_seed(f"We {word}.", word, frame, Who="We") for word, frame in frames.items()]
    config = fake_labeler.build_config(output_directory, seeds)
    review = open_review(sentences or fake_labeler.build_corpus(), config=config)
    review.wait_for_trainer("exampleCount")
    return review


def wait_for_save_status(tab, expected):
    def has_status():
        tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # polls at once
        return expected in tab.get_text("#save-status")

    wait_until(has_status, timeout=30)


def test_suggestions_come_first_are_counted_and_survive_restart(open_review, open_tab, tmp_path):
    # These rank highest and have a known word, but the fake labeler is case-sensitive.
    typical = [
        Sentence(f"Sang the choir of the old mill in {year}.") for year in (1901, 1902, 1903)
    ]
    sentences = [Sentence("Ed danced and sang."), *typical, Sentence("Di hummed.")]
    review = open_trained_review(open_review, tmp_path, sentences)
    assert set(review.list_texts(order="informative")[:2]) == {sentences[0].text, "Di hummed."}
    tab = open_tab(review)
    assert "suggestions for 2 of the 5" in tab.get_text("#trainer-status")

    restarted = open_review(sentences)
    review.server_app = restarted.app
    tab.press_keys("a")
    assert (tab.get_values(".tab"), tab.get_text("#last-action")) == (
        ["danced", "sang"],
        "✓ Accepted “danced”",
    )
    tab.press_keys("a")
    assert get_targets(restarted.export_sentences()[0]) == [("Dance", "danced"), ("Song", "sang")]
    assert restarted.count_statuses() == {"accepted": 2, "pending": 4}


def test_save_warns_of_drafts_and_table_follows_decisions(open_review, open_tab, tmp_path):
    review = open_trained_review(open_review, tmp_path, danced="Dance+Motion")
    with review.repository.lock:  # keeps the suggestions unchanged
        review.submit("reject", review.get_view(text="Bob", frame="Dance"))
        review.submit("accept", review.get_view(text="Gus"), target=[[11, 16]])
        review.submit("draft", review.get_view(text="Ann"), lemma="chant")
    tab = open_tab(review)
    tab.click("#save-model")
    tab.locate_element("#drafts-dialog li", "“sang” in: Ann sang.")
    assert review.get("state")["trainer"]["save"]["status"] == "none"
    tab.click("#drafts-dialog [value=continue]")
    wait_for_save_status(tab, "Saved corpus.txt.model and corpus.txt.events.csv.")
    table = (tmp_path / "corpus.txt.events.csv").read_text(encoding="utf-8-sig")
    rows = [(row["Who"], row["target"], row["frame"]) for row in csv.DictReader(table.splitlines())]
    assert [row for row in rows if row[0] in ("Bob", "Gus")] == [
        ("Bob", "danced", "Motion"),
        ("Gus", "twice", "Song"),
    ]
    tab.press_keys("a")
    wait_for_save_status(tab, "Out of date")


@pytest.mark.skipif(not psutil.LINUX, reason="limits the file size of another process")
def test_failed_or_interrupted_save_is_reported(open_review, open_tab, tmp_path):
    output_directory = tmp_path / "output"
    output_directory.touch()  # unwritable as a directory, even for root
    other_processes = set(psutil.Process().children())
    review = open_trained_review(open_review, output_directory, sang="Hanging")
    [worker] = [
        process
        for process in set(psutil.Process().children()) - other_processes
        if "popen_loky" in " ".join(process.cmdline())
    ]
    tab = open_tab(review)

    def save_model(expected_status):
        tab.click("#save-model")
        wait_for_save_status(tab, expected_status)

    save_model("The save failed")
    assert "earlier events table" in tab.get_text("#save-status")

    output_directory.unlink()
    output_directory.mkdir()
    limits = worker.rlimit(psutil.RLIMIT_FSIZE)
    worker.rlimit(psutil.RLIMIT_FSIZE, (16, limits[1]))  # writes fail as on a full disk
    save_model("File too large")
    assert list(output_directory.iterdir()) == []
    worker.rlimit(psutil.RLIMIT_FSIZE, limits)

    save_model("Saving")
    wait_until((output_directory / "corpus.txt.events.csv").exists)
    tab.page.route("**/api/state*", lambda route: route.abort())
    wait_for_save_status(tab, "The server stopped")
    tab.page.unroute_all()
    wait_for_save_status(tab, "Saving")
    worker.kill()
    wait_for_save_status(tab, "Only corpus.txt.events.csv was written")
    assert tab.get_values("#save-model", "disabled") == [False]


@pytest.mark.usefixtures("normal_priority")
def test_estimate_appears_and_follows_decisions(open_review, open_tab, tmp_path):
    review = open_trained_review(open_review, tmp_path, chanted="Song")
    tab = open_tab(review)

    def wait_for_estimate(pattern):
        def has_estimate():
            tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # polls at once
            return re.fullmatch(pattern, tab.get_text("#estimate"))

        wait_until(has_estimate)

    wait_for_estimate(r"An estimate needs 1 more sentence with roles\.")
    tab.press_keys("a")  # of the five seeds, only the two of "sang" can predict each other
    wait_for_estimate(r"Estimated role F1: 57 ± \d+, from 5 sentences, ignoring unmarked words\.")
    tab.press_keys("u")
    wait_for_estimate(r"An estimate needs 1 more sentence with roles\.")
