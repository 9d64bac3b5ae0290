"""Decisions, filters, the export and stored journals, through the API."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from review_app.examples import (
    BALL,
    EMOJI,
    SALE,
    TRAY,
    build_suggestion,
    build_suggestions,
    build_tray_suggestions,
    find_spans,
    get_fillers,
    get_targets,
)

import rolecast
from rolecast import Role, RolecastError, Sentence, formats
from rolecast.data.inventory import Frame
from rolecast.data.sentence import Graph
from rolecast.review_app import repository
from rolecast.review_app.index import find_match_spans, fold_text
from rolecast.review_app.journal import Journal

RELEASED = Path(__file__).parent / "released"


def list_completions(review, **query):
    return [frame["name"] for frame in review.get("frames", **query)]


def test_export_writes_seeds_and_negatives_and_logs_drafts(open_review, tmp_path, caplog):
    review = open_review()
    review.submit("accept")
    review.submit("draft", frame="Landing")
    review.submit("skip")
    review.submit("reject")
    rolecast.review(tmp_path / "new.jsonl", export=tmp_path / "reviewed.jsonl")
    accepted, rejected = formats.read(tmp_path / "reviewed.jsonl")
    [seed] = accepted.annotations
    assert (seed.is_predicted, seed.extra) == (False, {"reviewed": "accepted"})
    assert seed.source == {"seed": "s1", "score": 0.75, "rank": 1}
    assert [role.extra for role in seed.roles] == [{}, {}]
    assert (rejected.annotations, rejected.rejected) == ([], [(((5, 9),), "Selling")])
    assert f"“thudded” in: {EMOJI}" in caplog.text


def test_export_preserves_hidden_fields(open_review):
    sentence = build_suggestion("Rain fell", "fell", Theme="Rain")
    words, tags = ["rain", "fall"], ["NOUN", "VERB"]
    graph = Graph("ud", [(0, 4), (5, 9)], words, tags, tags, ["", ""], [1, -1], ["nsubj", "root"])
    sentence.graph, sentence.extra, sentence.all_targets = graph, {"page": 3}, True
    annotation = sentence.annotations[0]
    annotation.heads_only, annotation.pos, annotation.factuality = True, "VERB", "possible"
    annotation.roles[0].confidence = 0.5
    annotation.roles += (Role("Goal", extra={"null": "INI"}), Role("Water", ((0, 4),), rank=2))
    review = open_review([sentence])
    assert review.submit("accept")["status"] == "accepted"
    [exported] = review.export_sentences()
    [seed] = exported.annotations
    assert (exported.graph, exported.extra, exported.all_targets) == (graph, {"page": 3}, False)
    assert (seed.heads_only, seed.pos, seed.factuality) == (True, "VERB", "possible")
    assert seed.roles == (Role("Theme", ((0, 4),)), *annotation.roles[1:])


def test_skipped_target_survives_removal_from_input(open_review):
    review = open_review([*build_tray_suggestions(), *build_tray_suggestions()])
    review.submit("skip", marks_all_targets=True)
    review.submit("accept", marks_all_targets=True)
    assert not review.export_sentences()[0].all_targets
    review = open_review()
    assert review.list_texts(status="skipped") == [TRAY]
    review.submit("accept", review.get_view(status="skipped"), marks_all_targets=True)
    [sentence] = review.export_sentences()
    assert (len(sentence.annotations), sentence.all_targets) == (2, True)


def test_manual_seed_supersedes_later_suggestion(open_review):
    open_review([Sentence(TRAY)]).submit("accept", frame="Striking", target=find_spans(TRAY, "hit"))
    review = open_review(build_tray_suggestions())
    review.submit("accept")
    assert review.count_statuses() == {"accepted": 1, "created": 1}
    assert [seed.frame for seed in review.export_sentences()[0].annotations] == [
        "Falling",
        "Striking",
    ]


def test_decisions_survive_regenerated_input(open_review):
    old = open_review()
    old.submit("accept")
    old.submit("reject")
    regenerated = build_suggestion(BALL, "thudded", "Noise", Source="ball")
    review = open_review(
        [build_suggestion(BALL.lower(), "thudded"), build_suggestion(BALL, "net"), regenerated]
    )
    assert review.count_statuses() == {"pending": 2, "accepted": 1, "rejected": 1}
    target = review.get_view(status="accepted")["item"]["targets"][0]
    assert (target["isSuggestionOverridden"], target["suggestedForm"]["frame"]) == (True, "Noise")
    ball, crate = review.export_sentences()
    assert get_fillers(ball) == {"Impactor": "The ball", "Impactee": "into the net"}
    assert crate.text == EMOJI


def test_revert_undoes_decisions_in_reverse_order(open_review):
    review = open_review()
    corrected = review.submit("accept", frame="Noise")
    rejected = review.submit("reject", review.get_view(status="corrected"))
    assert "changed elsewhere" in review.post("revert", actionId=corrected["actionId"])["error"]
    review.post("revert", actionId=rejected["actionId"])
    assert review.export_sentences()[0].annotations[0].frame == "Noise"
    review.post("revert", actionId=corrected["actionId"])
    assert review.count_statuses() == {"pending": 3}


def test_two_servers_share_journal_and_keep_both_drafts(open_review):
    first, second = open_review(), open_review()
    stale_view = second.get_view()
    first.submit("draft", frame="Noise")
    second.submit("draft", stale_view, frame="Landing")
    [target] = first.get_view()["item"]["targets"]
    assert [draft["form"]["frame"] for draft in (target, *target["otherDrafts"])] == [
        "Landing",
        "Noise",
    ]
    first.submit("accept")
    assert "corrected in another tab" in second.submit("reject", stale_view)["conflict"]
    assert (second.get_view()["item"]["text"], "Landing" in list_completions(second)) == (
        EMOJI,
        True,
    )


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"order": "confident"}, [SALE, BALL, EMOJI]),
        ({"order": "informative"}, [EMOJI, SALE, BALL]),
        ({"order": "confident", "frame": "impact"}, [BALL, EMOJI]),
        ({"lemma": "sell"}, [SALE]),
        ({"lowest": 93, "highest": 100}, [SALE]),
        ({"lowest": 29, "highest": 29}, [EMOJI]),
        ({"text": "CRAT"}, [EMOJI]),
        ({"text": "crat", "whole_words": "on"}, []),
        ({"frame": "Imp"}, []),
    ],
)
def test_view_applies_filters_and_order(open_review, filters, expected):
    sentences = build_suggestions()
    sentences[0].annotations[0].confidence, sentences[2].annotations[0].confidence = 0.92, 0.926
    assert open_review(sentences).list_texts(**filters) == expected


def test_frame_filter_and_completions_follow_corrections(open_review):
    review = open_review()
    review.submit("accept", review.get_view(frame="Selling"), frame="Tradng")
    review.submit("accept", review.get_view(status="all", frame="Tradng"), frame="Trading")
    assert review.list_texts(status="all", frame="Trading") == [SALE]
    assert review.list_texts(status="all", frame="Selling") == []
    assert list_completions(review, word="sold", lemma="sell") == ["Trading", "Impact"]


@pytest.mark.parametrize("word", ["Sold", "selling", "verkaufte"])
def test_completions_list_frames_of_lemma_first(open_review, word):
    units = [("sell", "VERB"), ("verkaufen", "VERB")]
    review = open_review(inventory={"Arriving": Frame(), "Trade": Frame(lexical_units=units)})
    assert list_completions(review, word=word)[0] == "Trade"


def test_rename_persists_in_decisions_drafts_and_suggestions(open_review):
    review = open_review()
    review.submit("accept")
    review.submit("draft", review.get_view(status="accepted"), lemma="bump")
    review.post("rename", frame="Impact", role="", newName="Bump")
    for client in (review, open_review()):
        assert client.list_texts(status="all", frame="Bump") == [BALL, EMOJI]
        assert list_completions(client) == ["Bump", "Selling"]
    assert review.submit("accept", review.get_view(status="draft"))["status"] == "corrected"
    assert review.submit("accept")["status"] == "accepted"


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("A cafe\u0301 opened", "café", "cafe\u0301"),
        ("A café opened", "CAFE\u0301", "café"),
        ("הוא קָנָה ספר", "קנה", "קָנָה"),
        ("هو كَتَبَ رسالة", "كتب", "كَتَبَ"),
        ("It’s sold", "it's", "It’s"),
        ("was\r\n  sold", "was sold", "was\r\n  sold"),
        ("🙂 the ﬁrm ac\u00adquired", "firm acquired", "ﬁrm ac\u00adquired"),
        ("a 100% (sure) sale", "100% (sure)", "100% (sure)"),
    ],
)
def test_search_ignores_case_accents_and_punctuation_variants(open_review, text, query, expected):
    item = open_review([Sentence("No."), Sentence(text)]).get_view(text=query, whole_words=1)[
        "item"
    ]
    assert [text[start:end] for start, end in item["matchSpans"]] == [expected]


@given(st.text(max_size=20), st.integers(0, 20), st.integers(1, 5))
def test_find_match_spans_locates_any_substring(text, start, length):
    substring = text[start : start + length]
    matches = [
        fold_text(text[first:last]) for first, last in find_match_spans(text, substring, False)
    ]
    assert bool(matches) == bool(fold_text(substring).strip())
    assert all(word in match for match in matches for word in fold_text(substring).split())


def test_loader_reads_in_background_until_malformed_line(open_review, monkeypatch):
    def iter_sentences():
        yield from (Sentence(f"Line {index}.") for index in range(250))
        raise RolecastError("Line 250 is broken.")

    monkeypatch.setattr(repository, "FIRST_BATCH_SIZE", 5)
    review = open_review(iter_sentences())
    assert review.get_view(text="line 1")["item"]["text"] == "Line 1."
    review.loader.thread.join()
    assert review.get_view(text="line 1")["matchCount"] == 111
    assert (review.count_statuses(), "250 is broken" in review.get("state")["loadError"]) == (
        {"pending": 250},
        True,
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"frame": " "},
        {"target": []},
        {"target": [[3, 3]]},
        {"target": [[0, len(BALL) + 1]]},
        {"target": [[0.5, 2]]},
        {"roles": [{"name": "", "spans": [[0, 3]]}]},
        {"roles": [None]},
    ],
)
def test_invalid_annotation_is_rejected_without_writing(open_review, changes):
    review = open_review()
    assert review.submit("accept", **changes)["error"]
    assert review.repository.journal.entries == {}


def test_journal_version_1_is_migrated_without_loss(open_review, tmp_path):
    """Release 0.1.0 wrote the files in `released/version-1`."""
    fixture = RELEASED / "version-1"
    database = shutil.copy(fixture / "new.jsonl.review.sqlite", tmp_path)
    rolecast.review(tmp_path / "new.jsonl", export=tmp_path / "reviewed.jsonl")
    expected = list(formats.read(fixture / "exported.jsonl"))
    assert list(formats.read(tmp_path / "reviewed.jsonl")) == expected
    review = open_review(formats.read(fixture / "new.jsonl"))
    decided = {"accepted": 2, "corrected": 1, "created": 2, "rejected": 1}
    assert review.count_statuses() == decided | {"skipped": 2, "pending": 1}
    assert review.list_texts(status="skipped") == [TRAY, "Nothing here."]
    with closing(sqlite3.connect(database)) as connection:  # WAL fails on network file systems
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_journal_version_2_opens_with_drafts_and_renames(open_review, tmp_path):
    """Release 0.2.0 wrote the files in `released/version-2`."""
    fixture = RELEASED / "version-2"
    shutil.copy(fixture / "new.jsonl.review.sqlite", tmp_path)
    rolecast.review(tmp_path / "new.jsonl", export=tmp_path / "reviewed.jsonl")
    assert (tmp_path / "reviewed.jsonl").read_text("utf-8") == (
        fixture / "exported.jsonl"
    ).read_text("utf-8")
    review = open_review(formats.read(fixture / "new.jsonl"))
    decided = {"accepted": 1, "corrected": 1, "created": 1, "rejected": 1, "empty": 1}
    assert review.count_statuses() == decided | {"skipped": 2, "pending": 2, "draft": 2}
    assert review.list_texts(status="draft") == [BALL, EMOJI]
    assert review.list_texts(frame="Bump") == [EMOJI, "A plum thudded down."]
    # Neither draft conflicts with its target, and both have the new names.
    assert review.submit("accept", review.get_view(status="draft"))["status"] == "corrected"
    assert review.submit("accept", review.get_view(status="draft"))["status"] == "corrected"
    ball, crate = review.export_sentences()[:2]
    assert (ball.annotations[0].lemma, crate.annotations[0].factuality) == ("bump", "negated")
    assert get_fillers(crate) == {"Mover": "crate", "Impactee": "onto the deck"}


def test_journal_version_2_limits_no_target_to_existing_frames(open_review, tmp_path):
    fixture = RELEASED / "version-2"
    path = Path(shutil.copy(fixture / "new.jsonl.review.sqlite", tmp_path))
    rolecast.review(tmp_path / "new.jsonl", export=tmp_path / "reviewed.jsonl")
    assert path.read_bytes() == (fixture / path.name).read_bytes()  # an export does not migrate it
    review = open_review(formats.read(fixture / "new.jsonl"))
    assert review.export_sentences() == list(formats.read(fixture / "exported.jsonl"))
    review.submit("accept", review.get_view(text="plum"), frame="Landing")
    review = open_review(formats.read(fixture / "new.jsonl"))
    assert review.get_view(text="Nothing")["item"]["newFrames"] == ["Landing"]
    assert [sentence.text for sentence in review.export_sentences() if sentence.all_targets] == [
        BALL
    ]


def test_no_target_survives_rename_and_undone_frame(open_review):
    review = open_review([Sentence("Nothing here."), *build_suggestions()])
    review.submit("reject")
    review.submit("accept")
    review.post("rename", frame="Impact", role="", newName="Bump")
    assert review.list_texts(status="empty") == ["Nothing here."]
    typo = review.submit("accept", frame="Bmup")
    assert review.list_texts(status="empty") == []
    review.post("revert", actionId=typo["actionId"])
    assert review.list_texts(status="empty") == ["Nothing here."]


def test_no_target_covers_new_frames_if_user_marks_all_targets(open_review):
    review = open_review([Sentence("Nothing here."), *build_suggestions()])
    review.submit("reject", marks_all_targets=True)
    review.submit("accept", frame="Landing")
    assert review.export_sentences()[0].all_targets


def test_seed_conflicts_with_no_target_from_other_tab(open_review):
    review = open_review([Sentence("Tom sang.")])
    stale_view = review.get_view()
    review.submit("reject")
    response = review.submit("accept", stale_view, frame="Singing", target=[[4, 8]])
    assert "another tab" in response["conflict"]
    review.submit("accept", response["view"])
    [sentence] = review.export_sentences()
    assert (get_targets(sentence), sentence.all_targets) == ([("Singing", "sang")], False)


def test_draft_conflicts_with_undone_rename(open_review):
    review = open_review()
    rename = review.post("rename", frame="Impact", role="Impactor", newName="Mover")
    ball_view, sale_view = review.get_view(), review.get_view(text="Mira")
    review.post("revert", actionId=rename["actionId"])
    assert "renamed" in review.submit("draft", ball_view, lemma="bump")["conflict"]
    assert review.submit("accept", sale_view)["status"] == "accepted"


def test_reject_with_empty_frame_rejects_every_frame(open_review):
    review = open_review()
    review.submit("reject", frame="")
    assert review.export_sentences()[0].rejected == [(find_spans(BALL, "thudded"), "")]


@pytest.mark.parametrize(
    ("pragma", "message"),
    [("user_version = 99", "newer rolecast"), ("application_id = 1", "another program")],
)
def test_journal_rejects_unknown_database(tmp_path, pragma, message):
    path = tmp_path / "decisions.sqlite"
    Journal(path).close()
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA {pragma}")
    with pytest.raises(RolecastError, match=message):
        Journal(path)
