"""A self-contained HTML page of highlighted annotations, with a filter by frame."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from html import escape
from typing import TextIO

from rolecast.data.rendering import render_html, replace_unprintable
from rolecast.data.sentence import Annotation, Sentence

_STYLE = """
body { display: flex; flex-direction: column; font: 16px system-ui, sans-serif;
  margin: 0 auto; max-width: 60em; padding: 0 1em; color: #111; background: #fff }
header { order: -1; position: sticky; top: 0; z-index: 1; padding: .8em 0; background: #fff;
  border-bottom: 1px solid #999 }
select { font: inherit; max-width: 100% }
article { border-bottom: 1px solid #ddd; padding: .5em 0; overflow-wrap: anywhere;
  content-visibility: auto; contain-intrinsic-size: auto 5em }
article p { margin: 0 }
article footer { color: #555; font-size: .85em }
article strong { color: #a00 }
"""
_SCRIPT = """
const select = document.querySelector("select");
select.addEventListener("change", () => {
  for (const article of document.querySelectorAll("article")) {
    article.hidden = select.selectedIndex > 0 && article.dataset.frame !== select.value;
  }
});
"""
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_HEAD = f"""<!DOCTYPE html>
<html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{_SCRIPT_HASH}'">
<title>Events</title>
<style>{_STYLE}</style>
<main>
"""


def write_html(sentences: Iterable[Sentence], stream: TextIO, warnings: Counter[str]) -> None:
    """Write each annotation as a highlighted sentence.

    Args:
        sentences: The sentences. Those without annotations are only counted.
        stream: The output.
        warnings: Unused, since the page is not an exchange format.
    """
    stream.write(_HEAD)
    frame_counts = Counter[str]()
    sentence_count = 0
    for sentence in sentences:
        sentence_count += 1
        for annotation in sentence.annotations:
            frame_counts[annotation.frame] += 1
            stream.write(replace_unprintable(_render_article(sentence, annotation)) + "\n")
    # The counts are known only now, so the header comes last and the style moves it to the top.
    options = "".join(
        f'<option value="{escape(frame)}">{escape(frame)} ({count:,})</option>'
        for frame, count in sorted(frame_counts.items())
    )
    stream.write(
        '</main>\n<header><label>Frame <select autocomplete="off"><option>All</option>'
        f"{replace_unprintable(options)}</select></label> {frame_counts.total():,} annotations in "
        f"{sentence_count:,} sentences</header>\n<script>{_SCRIPT}</script>\n</html>\n"
    )


def _render_article(sentence: Sentence, annotation: Annotation) -> str:
    details = [escape(sentence.id)] if sentence.id else []
    if annotation.factuality:
        details.append(f"<strong>{escape(annotation.factuality)}</strong>")
    if annotation.confidence is not None:
        details.append(f"confidence {annotation.confidence:.2f}")
    return (
        f'<article data-frame="{escape(annotation.frame)}">'
        f"{render_html(replace(sentence, annotations=[annotation]))}"
        f"<footer>{' · '.join(details)}</footer></article>"
    )
