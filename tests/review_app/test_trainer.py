"""The labeler that trains during a review."""

import csv
from dataclasses import replace
from functools import partial

import pytest
from review_app import fake_labeler
from review_app.client import wait_until
from review_app.examples import (
    build_seed,
    find_spans,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def review(open_review, tmp_path):
    review = open_review(fake_labeler.build_corpus(), config=fake_labeler.build_config(tmp_path))
    for word in ("sang", "danced", "hummed"):
        mark_seed(review, word, "Song")
    return review


def mark_seed(review, word, frame):
    view = review.get_view(text=word)
    text = view["item"]["text"]
    roles = [{"name": "Who", "spans": find_spans(text, text.split()[0])}]
    return review.submit("accept", view, frame=frame, target=find_spans(text, word), roles=roles)


def test_trainer_updates_suggestions_and_saves_model_and_table(review, tmp_path):
    review.wait_for_trainer("exampleCount", 3)
    assert review.list_texts(order="informative", frame="Song")[0] == "Di sang."
    with review.repository.lock:  # a displayed sentence would keep its suggestion
        review.submit("reject", review.get_view(text="Flo", frame="Song"))
        review.get_view(text="rained")
    review.wait_for_trainer("exampleCount", 4)
    assert review.list_texts(lemma="hummed") == []

    (tmp_path / "corpus.txt.events.csv").write_text("mine")
    review.post("model")
    model, events = tmp_path / "corpus.txt.model-2", tmp_path / "corpus.txt.events-2.csv"
    wait_until(lambda: review.get("state")["trainer"]["save"]["status"] != "saving")
    assert review.get("state")["trainer"]["save"]["paths"] == [str(model), str(events)]
    assert (tmp_path / "corpus.txt.events.csv").read_text() == "mine"
    assert (model / "words.txt").read_text() == "danced sang"
    rows = csv.DictReader(events.read_text(encoding="utf-8-sig").splitlines())
    assert [row["Who"] for row in rows] == ["Ann", "Bob", "Cy", "Di", "Ed", "Ed"]


def test_trainer_suggests_new_frame_in_reopened_sentence(open_review, tmp_path):
    seeds = [build_seed(f"We {word}.", word, "Song", Who="We") for word in ("sang", "hummed")]
    config = fake_labeler.build_config(tmp_path, seeds)
    review = open_review(fake_labeler.build_corpus(), config=config)
    review.submit("reject", review.get_view(text="Ed danced"))
    with review.repository.lock:
        mark_seed(review, "danced", "Dance")
        review.get_view(text="rained")
    review.wait_for_trainer("exampleCount", 3)
    assert review.list_texts(frame="Dance") == ["Ed danced and sang."]


def test_trainer_uses_zero_shot_model_until_there_are_enough_seeds(open_review, tmp_path):
    fit_zero_shot = partial(
        fake_labeler.fit_model, [build_seed("We sang.", "sang", "Zero", Who="We")]
    )
    config = replace(fake_labeler.build_config(tmp_path), fit_zero_shot=fit_zero_shot)
    review = open_review(fake_labeler.build_corpus(), config=config)
    wait_until(lambda: review.get("state")["trainer"].get("suggestedCount"))
    assert "Di sang." in review.list_texts(frame="Zero")
    for word in ("sang", "danced", "hummed"):
        mark_seed(review, word, "Song")
    review.wait_for_trainer("exampleCount", 3)
    assert review.list_texts(frame="Song")


def test_trainer_reports_failure_and_recovers(review):
    for frame, message in (("Failing", "ValueError('training failed')"), ("Crashing", "ended")):
        response = mark_seed(review, "rained", frame)
        wait_until(lambda message=message: message in review.wait_for_trainer("error"))
        assert len(review.export_sentences()) == 4
        review.post("revert", actionId=response["actionId"])
    mark_seed(review, "rained", "Weather")
    review.wait_for_trainer("exampleCount", 4)
    assert not review.get("state")["trainer"]["error"]


def test_worker_thread_count_respects_cpu_limit(open_review, tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    seeds = [build_seed(f"We {word}.", word, "Threads", Who="We") for word in ("ran", "sat", "ate")]
    review = open_review(config=fake_labeler.build_config(tmp_path, seeds))
    assert review.wait_for_trainer("error") == "ValueError('1 threads')"


@pytest.mark.usefixtures("normal_priority")
def test_running_estimate_does_not_delay_suggestions(open_review, tmp_path):
    seeds = [build_seed(f"We ran {day}.", "ran", "SlowFold", Who="We") for day in range(5)]
    config = fake_labeler.build_config(tmp_path, seeds)
    review = open_review(fake_labeler.build_corpus(), config=config)
    wait_until(lambda: review.get("state")["trainer"]["estimate"].get("isRunning"))
    with review.repository.lock:
        mark_seed(review, "sang", "Song")
        review.get_view(text="rained")
    review.wait_for_trainer("exampleCount", 6)
    assert "Di sang." in review.list_texts(frame="Song")
    assert review.get("state")["trainer"]["estimate"] == {"isRunning": True}
