"""Sentence segmentation of raw text files."""

import gzip

import pytest

from rolecast.data.sentence import MAX_SENTENCE_CHARACTERS
from rolecast.formats.sources import MAX_LINE_CHARACTERS

WRAPPED = """The harbour
The ferry left the harbour before dawn and carried the
mail to the outer islands. Nobody on board had seen
Captain Ek since the storm broke over the northern
reef.

It came back empty.
"""


def get_texts(sentences):
    return [sentence.text for sentence in sentences]


def test_read_keeps_line_breaks_and_offsets_of_wrapped_text(read_content):
    sentences = read_content("a.txt", WRAPPED)
    assert get_texts(sentences) == [
        "The harbour",
        "The ferry left the harbour before dawn and carried the\nmail to the outer islands.",
        "Nobody on board had seen\nCaptain Ek since the storm broke over the northern\nreef.",
        "It came back empty.",
    ]
    assert [sentence.id for sentence in sentences] == ["a.txt:1", "a.txt:2", "a.txt:3", "a.txt:7"]
    assert all(
        WRAPPED.startswith(sentence.text, sentence.extra["offset"]) for sentence in sentences
    )


@pytest.mark.parametrize(
    "lines",
    [
        ["mia gave the keys to mark", "the dog chased the dog", "which river in peru"],
        ["The dog chased the dog.", "mia gave the keys to mark", "Which river in Peru?"],
        ["Zoë sold the café 🙂 to Åsa.", "The soup is cold enough", "They queued."],
    ],
)
def test_read_splits_one_sentence_per_line(read_content, lines):
    assert get_texts(read_content("a.txt", "\n".join(lines))) == lines
    assert get_texts(read_content("a.txt", "\n\n \n" + " \n\n\n".join(lines) + "\n\n")) == lines


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Ek met J. R. Berg in the U.S. Senate.", "It cost 3.5 million, e.g. for boats."],
        ['"Stop!" she said.', '"Why?"', "He said no.", "See No. 5 and Fig. 2."],
        ["Viņa lasīja.", "Ēna krita.", "Она ушла!", "Всё."],
        ["it rained.", "we left."],
        ["1. Open the hatch.", "Wait…", "Close it."],
        ["It sank.[4]", "It rose.[5][note 2]", "It stayed.[citation needed]", "It is there."],
        [
            "Ek joined Berg Co. Ltd. Oslo in May.",
            "He left Nord Inc.",
            "Then he took route C.",
            "It ended.",
        ],
        ["Pack these: 1. Rope, 2. Nails and 3. Tar.", "She was 36.", "Ek was in room 1.", "Go."],
        ["Zum 80. Geburtstag kam sie.", "Es war Montag, 9. Juni.", "**Gut.**", "Ende."],
    ],
)
def test_read_splits_one_paragraph_per_line(read_content, sentences):
    actual = read_content("a.txt", " ".join(sentences))
    assert get_texts(actual) == sentences
    assert [sentence.id for sentence in actual[:2]] == ["a.txt:1", "a.txt:1.2"]


def test_read_splits_at_missing_space(read_content):
    actual = read_content(
        "a.txt", "The mast broke.We rowed.\nThey call http.Client and Text.Reader here."
    )
    assert get_texts(actual) == ["The mast broke.", "We rowed.", actual[-1].text]


@pytest.mark.parametrize(
    "lines",
    [
        ["yo", "ferry is late again.", "want to walk instead", "sure why not"],
        ["did the ferry leave the harbour yet", "no", "ok.", "should we walk round the bay then?"],
    ],
)
def test_read_splits_chat_lines(read_content, lines):
    chat = "\n".join(lines).replace(".\n", ". ")
    assert get_texts(read_content("a.txt", chat)) == lines


def test_read_splits_markdown_blocks(read_content):
    parts = [
        "## 2. The harbour",
        "The ferry left the harbour before dawn and carried\nthe mail to the outer islands.",
        "Bring:",
        "- rope",
        "- a barrel of tar that is large enough to last us\n  through the winter",
        "1. nails",
        "| a | b |",
        "|---|---|",
        "> Nobody on board had seen the captain of the old\n> ferry since the storm.",
    ]
    assert get_texts(read_content("a.txt", "\n".join(parts))) == parts


def test_read_continues_sentence_across_page_break(read_content):
    interrupted = "Nobody on board had seen the captain since the\n\n7\n\fTHE FERRY\n\nstorm broke."
    assert get_texts(read_content("a.txt", WRAPPED + interrupted))[-1] == interrupted


@pytest.mark.parametrize(
    "rows", ["Ek\tB-PER\nrowed\tO\n", "Ek NNP B-NP B-PER\nrowed VBD B-VP O\n", "a 1 Ek - - *\n" * 2]
)
def test_read_rejects_token_rows(get_read_error, read_content, rows):
    assert "a token on each line" in get_read_error("a.txt", rows)
    assert len(read_content("a.txt", rows, format="text")) == 2


@pytest.mark.parametrize(
    "line",
    ['"[W]e rowed," he wrote.', "*[Mon]* We rowed.", "**[Tue]** We sank.", "Set a[i]*b here."],
)
def test_read_keeps_brackets_in_prose(read_content, line):
    assert get_texts(read_content("a.txt", line)) == [line]


def test_read_detects_wrapping_after_table_of_contents(read_content):
    sentences = read_content("a.txt", "Chapter One\n" * 100 + (WRAPPED + "\n") * 100)
    assert get_texts(sentences[-4:]) == get_texts(read_content("a.txt", WRAPPED))


def test_read_splits_scripts_without_spaces(read_content):
    assert get_texts(read_content("a.txt", "下雨了。我们走吧！")) == ["下雨了。", "我们走吧！"]


def test_read_detects_wrapping_per_document(read_content):
    content = (
        f'<doc id="1" title="a > b">\nTides\nTides turn.\n</doc>\n<doc id="2">\n{WRAPPED}</doc>\n'
    )
    sentences = read_content("wiki_00", content)
    assert get_texts(sentences) == [
        "Tides",
        "Tides turn.",
        *get_texts(read_content("a.txt", WRAPPED)),
    ]
    assert all(
        content.startswith(sentence.text, sentence.extra["offset"]) for sentence in sentences
    )
    assert sentences[-1].id == "wiki_00:12"


def test_read_ignores_gzip_crlf_and_byte_order_mark(read_content):
    windows_bytes = ("\ufeff" + WRAPPED.replace("\n", "\r\n")).encode()
    assert read_content("a.txt.gz", gzip.compress(windows_bytes)) == read_content("a.txt", WRAPPED)


def test_read_joins_blocks_of_long_file(read_content):
    content = (WRAPPED + "\n") * 3000
    sentences = read_content("a.txt", content)
    assert get_texts(sentences) == get_texts(read_content("a.txt", WRAPPED)) * 3000
    assert all(
        content.startswith(sentence.text, sentence.extra["offset"]) for sentence in sentences
    )
    assert sentences[-1].id == f"a.txt:{8 * 3000 - 1}"


@pytest.mark.parametrize("long_text", ["Row " * 6000, "X" * 25_000])
def test_read_cuts_and_counts_long_sentence(read_content, caplog, long_text):
    sentences = read_content("a.txt", f"It began.\n{long_text}\nIt ended.")
    assert len(sentences) == 5
    assert max(len(sentence.text) for sentence in sentences) <= MAX_SENTENCE_CHARACTERS
    assert "".join(get_texts(sentences[1:-1])).replace(" ", "") == long_text.replace(" ", "")
    assert "1 × sentence over 10,000 characters" in caplog.text


def test_read_errors_name_line(get_read_error):
    assert "line 2: the line reaches" in get_read_error(
        "a.txt", "Fine.\n" + "a" * MAX_LINE_CHARACTERS
    )
    assert "line 2: this is not UTF-8" in get_read_error("a.txt", "Fine.\nCafé.".encode("cp1252"))
    assert "line 1: this is not UTF-8" in get_read_error("a.txt", "Fine.".encode("utf-16-le"))
    assert "damaged" in get_read_error("a.txt.gz", gzip.compress(WRAPPED.encode())[:-20])


def test_read_does_not_detect_citations_as_seeds(read_content):
    assert get_texts(read_content("a.txt", "It was their's [sic].\nSee [1].")) == [
        "It was their's [sic].",
        "See [1].",
    ]


def test_read_bnc_skips_header_and_empty_sentences(read_content):
    sentences = read_content(
        "A00.xml",
        """<bncDoc xml:id="A00"><teiHeader><s n="0"><w>Header</w></s></teiHeader><wtext><p>
        <s n="1"><mw c5="AV0"><w c5="PRF" hw="of" pos="PREP">Of </w><w>course </w></mw>
        <hi><w>it </w></hi><w>rained</w><c c5="PUN">.</c></s>
        <s n="2"><gap/></s></p></wtext></bncDoc>""",
    )
    assert [(sentence.id, sentence.text) for sentence in sentences] == [
        ("A00:1", "Of course it rained.")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "The board bought the old ferry and its berth from\nNord Lines and sold the tug to\nEk.",
        "The harbor board bought the old ferry and its berth from Nord\nLines in May.",
        "The ferry was launched in\n1974 at Turku.",
        "The ferry left the harbor before dawn and carried the mail and\n"
        "the milk to the islands, where the captain of the old tug sold\n\nPage 3\nLog Book\n\n"
        "the cargo to a farmer.",
    ],
)
def test_read_keeps_short_wrapped_paragraph_whole(read_content, text):
    assert get_texts(read_content("a.txt", text)) == [text]
    assert get_texts(read_content("a.csv", f'body\n"{text}"\n', column="body")) == [text]


@pytest.mark.parametrize(
    "lines",
    [
        ["A short history of the ferry between the harbor and the islands", "The ferry sank."],
        ["Harbor Board Approves the Purchase of the Ferry from Nord Lines", "Ek voted no."],
        ["Ek: who did you sell the old ferry to", "Bo: Nord Lines, in May of last year."],
        ["- a barrel of tar to coat the hull with", "- Rope and a box of copper nails."],
    ],
)
def test_read_splits_headings_chat_and_lists(read_content, lines):
    assert get_texts(read_content("a.txt", "\n".join(lines))) == lines


def test_read_drops_only_well_formed_doc_tags(read_content):
    line = "<doc says to row> and <b>bail</b>"
    sentences = read_content("a.txt", f'<doc id=1 title="The "Ek" Ferry">\n{line}\n</doc>\n')
    assert [(sentence.text, sentence.extra["title"]) for sentence in sentences] == [
        (line, 'The "Ek" Ferry')
    ]
