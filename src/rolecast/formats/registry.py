"""The table of formats. A format's module is imported when one of its functions is first used."""
# ruff: noqa: E501

from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from pathlib import PurePath
from typing import Any

from rolecast.errors import RolecastError
from rolecast.formats.compression import strip_compression_extension


@dataclass(frozen=True, slots=True)
class Format:
    """A file format. Its functions are optional, and named as "module.function" in this package.

    A file has the first format whose `signature` and `recognize` both accept it. If there is none,
    it has the first format that lists its extension.

    Attributes:
        name: The value that selects the format in `format=` and `to=`.
        extensions: The file extensions, separated by spaces.
        read: A function `(source)` that yields sentences.
        write: A function `(sentences, output, warnings)`.
        signature: A regular expression to search for in `FileHead.text`. It spares most files the
            import of `recognize`.
        recognize: A function `(head)` that returns whether a `FileHead` is in this format.
        merge: A function `(sentences, warnings)` that post-processes the sentences of all files.
        inventory: A function `(source)` that returns an `Inventory`.
        output: What `write` receives: a "text" stream, a "bytes" stream or a "directory".
        companion_extension: The extension of a file with the same stem that `read` also opens.
        is_streaming: Whether `read` makes a single pass over the lines, and so can follow a pipe.
        encoding: The encoding of written files. Excel detects UTF-8 only by a byte-order mark.
        needs_trees: Whether `write` marks head words, for which `conversion` parses the text.
        unannotated_name: For a format without annotations, its name in error messages.
    """

    name: str
    extensions: str = ""
    read: str = ""
    write: str = ""
    _: KW_ONLY
    signature: str = ""
    recognize: str = ""
    merge: str = ""
    inventory: str = ""
    output: str = "text"
    companion_extension: str = ""
    is_streaming: bool = False
    encoding: str = "utf-8"
    needs_trees: bool = False
    unannotated_name: str = ""


_XML_START = r"\A<(?:\?xml|bncDoc|fullTextAnnotation)"
_XML_ROOT = r"(?s)\A(?:<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>]*>|\s)*+<"
_CONLL_ROW = r"(?m)^\d[-.\d]*\t"
HTML_BLOCK_TAG = "(?:p|div|h[1-6]|[uod]l|li|table|tr|td|article|section|blockquote|pre|br)"
_HTML_START = (
    r"(?is)\A(?:<\?xml[^>]*>|<!--.*?-->|\s)*+<(?:!doctype\s+html|html|head|body|meta|title|link"
    rf"|style|script|header|main|nav|span|font|img|a(?=\s+href)|{HTML_BLOCK_TAG})(?:\s[^>]*)?/?>"
)
_MAIL_HEADER = r"(?:[\w-]+:.*\n(?:[ \t].*\n)*+)"
_MAIL_START = (
    rf"(?i)\A(?:From \S+ .*\n)?(?={_MAIL_HEADER}{{2}}){_MAIL_HEADER}*?"
    r"(?:From:.*@|Message-ID:|MIME-Version:|Content-Transfer-Encoding:)"
)

# fmt: off
FORMATS = {format.name: format for format in (
    Format("pdf", ".pdf", "documents.pdf.read_pdf", signature=r"\A%PDF-", unannotated_name="a PDF file"),
    Format("docx", ".docx", "documents.docx.read_docx", signature=r"\APK\x03\x04", recognize="detection.is_docx", unannotated_name="a Word document"),
    Format("parquet", ".parquet", "data_frames.read_parquet", signature=r"\APAR1[\x15\x19]"),
    Format("rtf", ".rtf", "documents.markup.read_rtf", signature=r"\A\{\\rtf", unannotated_name="an RTF file"),
    Format("html", ".html .htm .xhtml", "documents.markup.read_html", "html_page.write_html", signature=_HTML_START, recognize="detection.is_not_markdown", unannotated_name="an HTML file"),
    Format("mail", ".eml .mbox", "documents.mail.read_mail", signature=_MAIL_START, recognize="detection.is_not_markdown", unannotated_name="a mail file"),
    Format("subtitles", ".srt .vtt", "documents.subtitles.read_subtitles", signature=r"\A(?:WEBVTT\b|(?:\d+\s+)?(?:\d+:)?\d\d:\d\d[,.]\d+ *--> *\d+:\d\d)", unannotated_name="a subtitles file"),
    Format("brackets", ".brackets", "brackets.read", "brackets.write", signature=r"\]|\A# id =", recognize="brackets.is_bracket_notation", is_streaming=True),
    Format("unsupported", signature=r'\A(?:<|# |\{\s*"[%_]|\S+ \d+ \d+ )', recognize="detection.reject_annotation_formats"),
    Format("webanno", "", "webanno.read_webanno", "webanno.write_webanno", signature=r"\A#FORMAT=WebAnno TSV"),
    Format("brat", ".ann", "brat.reader.read_brat", "brat.writer.write_brat", signature=r"\A(?:T\d+\t\S+ \d+ \d+[\t;]|E\d+\t\S+:T\d)", output="directory", companion_extension=".txt"),
    Format("label-studio", "", "span_graphs.label_studio.read_label_studio", "span_graphs.label_studio.write_project", signature=r'(?s)\A\[\s*\{.*"(?:data|result)"\s*:\s*[\[{]', recognize="span_graphs.label_studio.is_label_studio", output="directory"),
    Format("doccano", "", "span_graphs.doccano.read_doccano", "span_graphs.doccano.write_doccano", signature=r'\A(?:\{(?:[^\n]*"relations"|[^\n]*+\Z)|\[\s*\{(?s:.*)"start_offset")', recognize="span_graphs.doccano.is_doccano"),
    Format("json", "", "json_array.read", signature=r'\A\[\s*(?:\{\s*"|\]\s*\Z)'),
    Format("conll2012", ".gold_conll .auto_conll .v4_gold_conll .v4_auto_conll .gold_skel", "conll.bracketed.read_conll2012", signature=r"(?m)^\S+[ \t]+\d+[ \t]+\d+[ \t]", recognize="conll.bracketed.is_conll2012"),
    Format("conll2005", ".props", "conll.bracketed.read_conll2005", signature=r"[ \t]\(V\*", recognize="conll.bracketed.is_conll2005"),
    Format("salsa", "", "salsa.read_salsa", signature=rf"{_XML_ROOT}(?:sub)?corpus\b.*<(?:head|body|s)\b"),
    Format("propbank-frames", "", "propbank.read_propbank", signature=rf"{_XML_ROOT}frameset\b", inventory="propbank.read_frames"),
    Format("bnc", "", "bnc.read_bnc", signature=rf"(?s){_XML_START}(?:(?<=bncDoc)|.*<bncDoc)", unannotated_name="BNC text"),
    Format("framenet", ".xml", "framenet.reader.read_framenet", "framenet.writer.write_framenet", signature=_XML_START, inventory="framenet.release.read_frame"),
    Format("framenet-release", "", "", "framenet.writer.write_release", output="directory"),
    Format("conllu", ".conllu .conllup .cupt", "conll.reader.read_conllu", "conll.writer.write_conllu", signature=_CONLL_ROW, recognize="conll.reader.is_conllu"),
    Format("conll2009", ".conll2009 .conll09 .conll", "conll.reader.read_conll2009", "conll.writer.write_conll2009", signature=_CONLL_ROW, recognize="conll.reader.is_conll2009", needs_trees=True),
    Format("conll2008", ".conll08 .conll2008", "conll.reader.read_conll2008", signature=_CONLL_ROW, recognize="conll.reader.is_conll2008"),
    Format("sesame", "", "conll.reader.read_sesame", signature=_CONLL_ROW, recognize="conll.reader.is_sesame"),
    Format("latvian", "", "conll.reader.read_latvian", signature=_CONLL_ROW, recognize="conll.reader.is_latvian", merge="conll.reader.merge_repeats"),
    Format("jsonl", ".jsonl .ndjson .json", "jsonl.read", "jsonl.write", signature=r'(?m)^\s*\{\s*"', recognize="jsonl.is_jsonl", is_streaming=True),
    Format("tsv", ".tsv", "tabular.reader.read_delimited", "tabular.writer.write_tsv", signature=r"\t", recognize="tabular.reader.is_tsv", inventory="tabular.inventory.read_delimited", encoding="utf-8-sig"),
    Format("csv", ".csv", "tabular.reader.read_delimited", "tabular.writer.write_csv", signature=r"[,;]|(?i:sentence)", recognize="tabular.reader.is_csv", inventory="tabular.inventory.read_delimited", encoding="utf-8-sig"),
    Format("xlsx", ".xlsx", "tabular.reader.read_workbook", "tabular.writer.write_xlsx", inventory="tabular.inventory.read_workbook", output="bytes"),
    Format("events", write="tabular.writer.write_events_csv", encoding="utf-8-sig"),
    Format("events.tsv", write="tabular.writer.write_events_tsv", encoding="utf-8-sig"),
    Format("events.xlsx", write="tabular.writer.write_events_xlsx", output="bytes"),
    Format("label-studio.json", write="span_graphs.label_studio.write_tasks"),
    Format("markdown", ".md .markdown", "documents.markup.read_markdown", unannotated_name="a Markdown file"),
    Format("text", "", "plain_text.read_plain_text", inventory="tabular.inventory.read_delimited", is_streaming=True, unannotated_name="raw text"),
)}
# fmt: on


def import_function(name: str) -> Any:
    """Import one of a format's functions.

    Args:
        name: "module.function", relative to `rolecast.formats`.

    Returns:
        The function.
    """
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"rolecast.formats.{module}"), attribute)


def list_input_formats() -> list[str]:
    """Return the sorted names of the formats that have a reader."""
    return sorted(name for name, format in FORMATS.items() if format.read)


def list_output_formats() -> list[str]:
    """Return the sorted names of the formats that have a writer."""
    return sorted(name for name, format in FORMATS.items() if format.write)


def get_input_format(name: str) -> Format:
    """Look up a readable format.

    Args:
        name: The name of the format.

    Returns:
        The format.

    Raises:
        RolecastError: If no format of that name has a reader.
    """
    if name not in (names := list_input_formats()):
        raise RolecastError(f"There is no input format '{name}'. Choose {', '.join(names)}.")
    return FORMATS[name]


def get_output_format(name: str) -> Format:
    """Look up a writable format.

    Args:
        name: The name of the format.

    Returns:
        The format.

    Raises:
        RolecastError: If no format of that name has a writer.
    """
    if name not in (names := list_output_formats()):
        raise RolecastError(f"There is no output format '{name}'. Choose {', '.join(names)}.")
    return FORMATS[name]


def get_extension(name: str) -> str:
    """Return the lowercase extension of a file, ignoring a final `.gz`, `.bz2` or `.xz`.

    Args:
        name: The file name or path.
    """
    return PurePath(strip_compression_extension(name.lower())).suffix


def find_format_by_extension(name: str) -> Format | None:
    """Return the first format that lists a file's extension, or None.

    Args:
        name: The file name or path.
    """
    extension = get_extension(name)
    matches = (format for format in FORMATS.values() if extension in format.extensions.split())
    return next(matches, None)
