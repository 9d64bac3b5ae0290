import pytest

import rolecast
from rolecast import Sentence
from rolecast.postprocessing.documents import MAX_RECENT_CHARACTERS, Document


def count_document_sentences(sentences):
    document, counts = Document(), []
    for sentence in sentences:
        document.advance(sentence)
        counts.append(len(document.recent))
    return counts


@pytest.mark.parametrize("tag", ["<doc>", '<doc title="Same">', '<doc id="1" title="{}">'])
def test_each_doc_element_is_a_document(tmp_path, tag):
    path = tmp_path / "articles.txt"
    path.write_text(
        "".join(f"{tag.format(title)}\nAnn left. She ran.\n</doc>\n" for title in "ABC")
    )
    assert count_document_sentences(rolecast.read(path)) == [1, 2] * 3


def test_each_file_and_cell_is_a_document(tmp_path):
    (tmp_path / "a.txt").write_text("Ann left. She ran.")
    (tmp_path / "b.txt").write_text(" " * 20 + "Bob left. He ran.")
    (tmp_path / "c.csv").write_text(
        f'id,text\n1,Ann left. She ran.\n1,Go.\n2,"{" " * 20}He ran."\n'
    )
    files = rolecast.read([tmp_path / "a.txt", tmp_path / "b.txt"])
    assert count_document_sentences(files) == [1, 2, 1, 2]
    assert count_document_sentences(rolecast.read(tmp_path / "c.csv", column="text")) == [
        1,
        2,
        1,
        1,
    ]


def test_unrelated_and_sampled_sentences_share_no_context():
    sampled = [Sentence("Ann left.", extra={"offset": offset}) for offset in (0, 10, 900)]
    assert count_document_sentences([*sampled, Sentence("He ran."), Sentence("So.")]) == [
        *(1, 2, 1),
        *(1, 1),
    ]


def test_context_of_a_long_document_is_bounded():
    document = Document()
    for offset in range(0, 10 * MAX_RECENT_CHARACTERS, 100):
        document.advance(Sentence("x" * 99, extra={"offset": offset}))
    assert document.opening[0].offset == 0
    assert len(document.opening) + len(document.recent) < 1.2 * MAX_RECENT_CHARACTERS / 100
