"""Format detection from a file's extension and first bytes, and errors for unsupported formats."""

import re

from rolecast.errors import RolecastError
from rolecast.formats.registry import (
    FORMATS,
    HTML_BLOCK_TAG,
    find_format_by_extension,
    get_extension,
    import_function,
)
from rolecast.formats.sources import HEAD_BYTES, FileHead, Source

_TEXT_EXTENSIONS = ("", ".txt", ".text")
_ZIP_MAGIC = b"PK\3\4"
_SPAN_LABEL = re.compile(r"O|[BIESLU]-[A-Z][\w-]*|[(\w-]*\*\)*(?<![a-z]\*)")
_MIN_TOKEN_ROW_SHARE = 0.8

_INCEPTION_HINT = "Export the document from INCEpTION or WebAnno as WebAnno TSV 3."
_CONVERT_HINT = "Convert it to JSON Lines, brat or CoNLL-U."
# Signature pattern of the first characters, name, hint.
_ANNOTATION_FORMATS = (
    (r"(?s)\A<.{0,300}xmi:XMI\b", "UIMA CAS XMI", _INCEPTION_HINT),
    (r'\A\{\s*"(?:%TYPES|%HEADER|%FEATURE_STRUCTURES|_context)"', "UIMA CAS JSON", _INCEPTION_HINT),
    (r"\A# \w+(?:\.\w+)+ [|#].*\n+#id=", "WebAnno TSV 2", _INCEPTION_HINT),
    (r"(?s)\A<.{0,300}\b[NK]AF\s[^<>]*>\s*<[nk]afHeader", "NAF", _CONVERT_HINT),
    (
        r"(?s)\A<.{0,600}(?:lexunit-annotation|<documents>)",
        "the XML of FrameNet 1.3",
        "Use release 1.5 or later.",
    ),
    (
        r"\A\S+ \d+ \d+ \w+ (?:\S+ )?\S+\.\w+ \S{5} \d+:\d+\S*-\S+",
        "a PropBank pointer file, which has no words",
        "Join it with its treebank into CoNLL-2012 columns.",
    ),
)

_HTML_LINE_END = re.compile(rf"(?i)</?{HTML_BLOCK_TAG}\s*/?>\s*$")
# Name, signature pattern of the first bytes, hint.
_UNSUPPORTED_FORMATS = (
    ("a Zstandard file", rb"\x28\xb5\x2f\xfd", "Decompress it, or use gzip, bz2 or xz."),
    (
        "a zip file, or an old or encrypted office file",
        rb"PK\x03\x04|\xd0\xcf\x11\xe0",
        "Save text as .docx or .txt and tables as .xlsx or .csv, without a password.",
    ),
    (
        "a subtitles file other than SRT and WebVTT",
        rb"(?:\xef\xbb\xbf)?\s*(?:\[Script Info\]|(?:<\?xml[^>]*>\s*)?<(?:tt|SAMI)[\s>]"
        rb"|\{\d+\}\{\d+\}|(?:\d+:)?\d\d:\d\d[,.]\d+,\d+:\d\d)",
        "Convert it to one of them.",
    ),
)


class UnsupportedFormatError(RolecastError):
    """An input file is in a document or compression format that has no reader.

    Attributes:
        description: The format, as in "a Zstandard file".
    """

    description: str


def detect_format(source: Source) -> str:
    """Determine the format of an input file.

    Args:
        source: The input file.

    Returns:
        A key of `FORMATS`. It is "text" if nothing indicates another format.

    Raises:
        RolecastError: If the file is in a format that has no reader.
    """
    first_bytes = source.read_head()
    format_by_extension = find_format_by_extension(source.name)
    extension_format = format_by_extension.name if format_by_extension else ""
    text = re.sub(r"\r\n?", "\n", first_bytes.decode("utf-8-sig", "replace")).lstrip()
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    if len(first_bytes) >= HEAD_BYTES:  # the last line may be truncated
        lines = lines[:-1] or lines
    head = FileHead(source, text, lines, extension_format)
    if not is_docx(head):
        is_unnamed_zip = first_bytes.startswith(_ZIP_MAGIC) and not get_extension(source.name)
        if extension_format == "xlsx" or is_unnamed_zip:
            return "xlsx"
        _reject_unsupported_formats(source, first_bytes)
    for format in FORMATS.values():
        has_signature = format.signature and re.search(format.signature, text)
        if has_signature and (not format.recognize or import_function(format.recognize)(head)):
            return format.name
    if extension_format:
        return extension_format

    if "<" in text and sum(bool(_HTML_LINE_END.search(line)) for line in lines) > len(lines) / 2:
        return "html"
    token_row_count = sum(map(_is_token_row, lines))
    if token_row_count > 1 and token_row_count >= _MIN_TOKEN_ROW_SHARE * len(lines):
        raise source.make_error(
            None,
            "this has a token on each line, in a column layout that rolecast does not recognize. "
            "Pass format= to name it; format=text reads each line as a sentence.",
        )
    return "text"


def has_data_extension(name: str) -> bool:
    """Return whether a file's extension is that of raw text or of a readable format.

    Args:
        name: The file name or path.
    """
    extension = get_extension(name)
    is_text = extension in _TEXT_EXTENSIONS or extension[1:].isdigit()
    return is_text or find_format_by_extension(name) is not None


def reject_annotation_formats(head: FileHead) -> bool:
    """Check that a file is not in another tool's unsupported annotation format.

    Args:
        head: The start of the file.

    Returns:
        False, so that `detect_format` tries the next format.

    Raises:
        RolecastError: If the file is in such a format.
    """
    for signature_pattern, name, hint in _ANNOTATION_FORMATS:
        if re.search(signature_pattern, head.text):
            raise head.source.make_error(None, f"this is {name}; rolecast does not read it. {hint}")
    return False


def is_docx(head: FileHead) -> bool:
    """Return whether a file is a zip archive with the extension or the parts of a Word document.

    Args:
        head: The start of the file.
    """
    has_word_parts = "word/document" in head.text or "word/_rels" in head.text
    is_named_docx = head.extension_format == "docx"
    return head.text.startswith(_ZIP_MAGIC.decode()) and (is_named_docx or has_word_parts)


def is_not_markdown(head: FileHead) -> bool:
    """Return whether a file has no Markdown extension. Markdown may start with HTML or headers.

    Args:
        head: The start of the file.
    """
    return head.extension_format != "markdown"


def _reject_unsupported_formats(source: Source, first_bytes: bytes) -> None:
    for description, signature_pattern, hint in _UNSUPPORTED_FORMATS:
        if re.match(signature_pattern, first_bytes):
            message = f"this is {description}, which rolecast does not read. {hint}"
            error = UnsupportedFormatError(str(source.make_error(None, message)))
            error.description = description
            raise error


def _is_token_row(line: str) -> bool:
    cells = line.split()
    return len(cells) > 1 and bool(
        _SPAN_LABEL.fullmatch(cells[-1])
        or line.strip().count("\t") == len(cells) - 1
        or sum(cell in ("_", "-", "*") for cell in cells) >= max(2, len(cells) / 4)
    )
