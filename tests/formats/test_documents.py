"""The text, fields and limits of HTML, Markdown, Word, PDF, RTF, mail and subtitles."""

import bz2
import io
import lzma
import socket
import sys
import zipfile
from email.message import EmailMessage

import pytest

from rolecast import RolecastError
from rolecast.formats import read
from rolecast.formats.documents import docx
from rolecast.postprocessing.documents import Document

WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
PASSWORD_TRAILER = (
    f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >> "
    "/ID [<00> <00>]"
)


def build_docx(body):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as parts:
        xml = f'<document xmlns="{WORD_NAMESPACE}"><body>{body}</body></document>'
        parts.writestr("word/document.xml", xml)
        parts.writestr("word/media/image.png", b"\x89PNG" + b"<" * 10_000)
    return archive.getvalue()


def build_pdf(pages, trailer=""):
    """Build a PDF from the lines of each page."""
    references = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>"]
    objects.append(f"<< /Type /Pages /Kids [{references}] /Count {len(pages)} >>")
    for lines in pages:
        content = "BT /F 10 Tf 14 TL 50 700 Td " + "".join(f"({line}) ' " for line in lines) + "ET"
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R"
            " /Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
            " >> >>"
        )
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    pdf, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(pdf):010} 00000 n \n"
        pdf += f"{number} 0 obj\n{content}\nendobj\n"
    table += f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\n"
    return f"{pdf}{table}startxref\n{len(pdf)}\n%%EOF\n".encode()


def get_texts(sentences):
    return [" ".join(sentence.text.split()) for sentence in sentences]


def test_read_html_returns_visible_text(read_content):
    page = """<html><head><title>Tab</title><style>p {}</style></head><body>
        <h1>News</h1><script>let a = "<p>No.</p>";</script><!-- No. --><p hidden>No.</p>
        <p><span>S</span>mith &amp; Sons did<b>n&#39;t</b>
           buy the <a href="x">wind&shy;mill</a>.<span style="display: none">No.</span></p>
        <ul><li>first item<li>second item</ul>
        <table><tr><td><p>Ann left.<p>She ran.<td>Bo came</table>"""
    assert [sentence.text for sentence in read_content("a.html", page)] == [
        "News",
        "Smith & Sons didn't buy the windmill.",
        "first item",
        "second item",
        "Ann left.",
        "She ran.",
        "Bo came",
    ]


def test_read_html_uses_declared_encoding(read_content, get_read_error):
    page = "<p>Zoë didn’t go.</p>"
    declared = '<meta charset="iso-8859-1">' + page
    for content in (page.encode(), page.encode("utf-16"), declared.encode("cp1252")):
        assert get_texts(read_content("a.html", content)) == ["Zoë didn’t go."]
    mislabeled = '<meta charset="utf-8">' + page
    assert "not UTF-8 text" in get_read_error("a.html", mislabeled.encode("cp1252"))


def test_read_html_never_truncates_deep_nesting(read_content, get_read_error):
    assert get_texts(read_content("a.html", "<div>" * 400 + "Ann left.")) == ["Ann left."]
    assert "cannot be read as HTML" in get_read_error("a.html", "<div>" * 5_000 + "Ann left.")


def test_read_html_fetches_nothing(read_content, write_file):
    other = write_file("other.txt", "Private.").as_uri()
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        page = (
            f'<!DOCTYPE html SYSTEM "{url}"><link rel="stylesheet" href="{url}">'
            f'<img src="{url}"><iframe src="{other}"></iframe><p>Ann left.'
        )
        assert get_texts(read_content("a.html", page)) == ["Ann left."]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_read_markdown_returns_rendered_text(read_content):
    text = (
        "---\ntitle: x\n---\n# News\nAcme **bought**\n[the mill](mill.html) from `a_b`.\n\n"
        "- One\n\n| A | B |\n| - | - |\n| Ann left. | 3 < 4 |\n"
    )
    expected = ["News", "Acme bought the mill from a_b.", "One", "A", "B", "Ann left.", "3 < 4"]
    assert get_texts(read_content("a.md", text)) == expected
    assert get_texts(read_content("a.md", "<p>News</p>\n\n*Ann* left.")) == ["News", "Ann left."]


def test_read_rtf_decodes_escapes(read_content):
    text = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Zo\'eb didn\'92t go \u-10179?\u-8638?\par Bo did.}"
    assert get_texts(read_content("a.rtf", text)) == ["Zoë didn’t go 🙂", "Bo did."]


@pytest.mark.parametrize("name", ["a.docx", "a"])
def test_read_docx_accepts_tracked_changes_and_reads_tables(read_content, name):
    body = (
        "<p><r><t>Ann so</t></r><r><t>ld </t></r><del><r><delText>a car</delText></r></del>"
        "<ins><r><t>the &lt;van&gt;.</t></r></ins></p>"
        "<tbl><tr><tc><p><r><t>Bo</t></r></p></tc><tc><p><r><t>paid</t></r></p></tc></tr></tbl>"
    )
    sentences = read_content(name, build_docx(body))
    assert get_texts(sentences) == ["Ann sold the <van>.", "Bo", "paid"]
    assert sentences[1].extra == {"document": name, "offset": 21}


@pytest.mark.parametrize("limit", ["MAX_XML_BYTES", "MAX_XML_TAGS"])
def test_read_docx_limits_xml_but_not_images(monkeypatch, read_content, get_read_error, limit):
    monkeypatch.setattr(docx, limit, 1_000)
    assert read_content("a.docx", build_docx("<p><r><t>Hi</t></r></p>"))
    assert "unpacks past the limit" in get_read_error("a.docx", build_docx("<p/>" * 1_001))


def test_read_pdf_continues_sentences_across_lines_and_pages(read_content):
    pages = [
        ["The council met on Monday and approved a long-delayed pur-", "chase of the old mill."],
        ["The mayor said that the council had agreed in May to sell", "the northern fields to"],
        ["Acme Farms, which has rented them for more than ten years.", "Nobody objected."],
    ]
    pages = [[*lines, f"Minutes, page {number} of 3"] for number, lines in enumerate(pages, 1)]
    sentences = read_content("a.pdf", build_pdf(pages))
    assert get_texts(sentences) == [
        "The council met on Monday and approved a long-delayed purchase of the old mill.",
        "The mayor said that the council had agreed in May to sell the northern fields to "
        "Acme Farms, which has rented them for more than ten years.",
        "Nobody objected.",
    ]
    assert [sentence.extra["page"] for sentence in sentences] == [1, 2, 3]
    document = Document()
    for sentence in sentences:
        document.advance(sentence)
    assert len(document.recent) == 3


def test_read_names_scanned_and_encrypted_pdfs_and_continues(write_file, caplog):
    paths = [
        write_file("scan.pdf", build_pdf([[]])),
        write_file("locked.pdf", build_pdf([["Private."]], PASSWORD_TRAILER)),
        write_file("part.pdf", build_pdf([[], ["Ann left."]])),
    ]
    (sentence,) = read(paths)
    assert (sentence.text, sentence.extra["page"]) == ("Ann left.", 2)
    assert "1 × scanned PDF, with no text layer (scan.pdf)" in caplog.text
    assert "1 × encrypted PDF (locked.pdf)" in caplog.text
    assert "1 × page that is blank or scanned (part.pdf)" in caplog.text


@pytest.mark.parametrize("subtype", ["plain", "html"])
@pytest.mark.parametrize("transfer_encoding", ["base64", "quoted-printable", "8bit"])
def test_read_mail_decodes_body_and_headers(read_content, caplog, subtype, transfer_encoding):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.org>", "Café"
    message["Date"] = "Mon, 3 May 2021 09:30:00 +0200"
    body = "Zoë didn’t sign." if subtype == "plain" else "<p>Zoë <b>didn’t</b> sign.</p>"
    message.set_content(body, subtype=subtype, charset="cp1252", cte=transfer_encoding)
    message.add_attachment("Not this.", filename="a.txt")
    (sentence,) = read_content("a.eml", message.as_bytes())
    assert sentence.text == "Zoë didn’t sign."
    assert sentence.extra == {
        "document": "a.eml",
        "offset": 0,
        "date": "2021-05-03T09:30:00+02:00",
        "sender": "Zoë <zoe@example.org>",
        "subject": "Café",
    }
    assert "1 × attachment" in caplog.text


@pytest.mark.parametrize("line_end", ["\r", "\r\n", " \n"])
def test_read_mail_accepts_any_line_end(read_content, line_end):
    lines = [
        "From: a@example.org",
        "Content-Transfer-Encoding: quoted-printable",
        "",
        "Zo=",
        "=C3=AB left.",
    ]
    assert get_texts(read_content("a.eml", line_end.join(lines))) == ["Zoë left."]


def test_read_mailbox_separates_messages(read_content):
    message = "From a Mon May 3 2021\nFrom: {0} <a@example.org>\nDate: soon\n\n{0} left.\n\n"
    sentences = read_content("a.mbox", message.format("Zoë") + message.format("Bo"))
    assert [(sentence.id, sentence.text, sentence.extra["sender"]) for sentence in sentences] == [
        ("a.mbox:1.1", "Zoë left.", "Zoë <a@example.org>"),
        ("a.mbox:2.1", "Bo left.", "Bo <a@example.org>"),
    ]


def test_read_srt_joins_cues_of_one_sentence(read_content):
    text = (
        "1\n00:00:01,000 --> 00:00:03,000\nAnn did not\nsell the van\n\n"
        "2\n00:00:03,100 --> 00:00:05,000\nto <i>Bo</i>. He left\n\n"
        "3\n01:00:00,000 --> 01:00:02,000\n- Why\n- No idea.\n"
    )
    assert [(item.text, item.extra["time"]) for item in read_content("a.srt", text)] == [
        ("Ann did not sell the van to Bo.", "00:00:01.000"),
        ("He left", "00:00:03.100"),
        ("Why", "01:00:00.000"),
        ("No idea.", "01:00:00.000"),
    ]


def test_read_vtt_skips_notes_and_scrolled_lines(read_content):
    text = (
        "WEBVTT\n\nNOTE Not this\n\nintro\n00:01.000 --> 00:03.000\n<v Ann>smith &amp; sons\n\n"
        "00:03.000 --> 00:05.000 align:start\n<v Ann>smith &amp; sons\nsold<00:04.000><c> it</c>\n"
    )
    assert [(item.text, item.extra["speaker"]) for item in read_content("a.vtt", text)] == [
        ("smith & sons", "Ann"),
        ("sold it", "Ann"),
    ]


def test_read_mixed_directory_skips_only_unreadable_documents(write_file, tmp_path, caplog):
    write_file("c/a.docx.xz", lzma.compress(build_docx("<p><r><t>One.</t></r></p>")))
    damaged = [write_file("c/b.docx", b"PK\3\4"), write_file("c/b.pdf", b"%PDF-1.4\n")]
    write_file("c/c.PDF.bz2", bz2.compress(build_pdf([["Two."]])))
    write_file("c/d.txt", "Three.")
    assert [sentence.id for sentence in read(tmp_path / "c")] == ["a.docx:1", "c.PDF:1", "d.txt:1"]
    for path in damaged:
        assert f"1 × unreadable document, {path}: it cannot be read" in caplog.text
        with pytest.raises(RolecastError, match="cannot be read"):
            list(read(path))


def test_read_pdf_without_extra_gives_install_command(monkeypatch, get_read_error):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    assert "[documents]" in get_read_error("a.pdf", build_pdf([["Hi"]]))
