"""Build the six sets of the domain benchmark from their authors' repositories.

    python benchmarks/build_domains.py REPOSITORY_DIRECTORY DATA_DIRECTORY

Each repository is read at a pinned commit. It is cloned from GitHub into REPOSITORY_DIRECTORY
unless it is there. The output is `DATA_DIRECTORY/domains/SET-{train,dev,test}.jsonl.gz`.
"""

import argparse
import ast
import csv
import gzip
import io
import json
import re
import subprocess
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

PARTS = ("train", "dev", "test")
PHEE_ROLES = ("Subject", "Effect", "Treatment")
WET_LAB_SETTINGS = ("Time", "Temperature", "Speed")
IGNORED_BRAT_ROLES = ("Measure-Type-Link",)
MATERIALS_RELATIONS = {"Condition_Of": "Condition", "Apparatus_Of": "Apparatus"}
MAX_NUMBER_GAP = 1  # characters between a number and its unit
TREEBANK_TOKENS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "``": '"', "''": '"'}
CAUSAL_ROLES = {"ARG0": "Cause", "ARG1": "Effect"}

Span = tuple[int, int]
Record = dict[str, Any]
Files = dict[str, str]
"""The text of a repository's files by path."""
Records = Iterator[tuple[str, Record]]
"""Sentences in rolecast's JSON Lines format, each with its part."""


class Event(NamedTuple):
    """An annotation, with offsets into its document.

    Attributes:
        frame: The event type.
        target: The spans of its trigger.
        roles: The name and span of each argument.
    """

    frame: str
    target: list[Span]
    roles: list[tuple[str, Span]]


class BratDocument(NamedTuple):
    """The annotations of a brat standoff file.

    Attributes:
        spans: The span of each entity and of each event's trigger, by ID.
        types: The type of each entity, by ID.
        events: The trigger's type and ID, and then each argument's role and ID, by event ID.
        relations: The type, source ID and destination ID of each relation.
    """

    spans: dict[str, Span]
    types: dict[str, str]
    events: dict[str, list[list[str]]]
    relations: list[tuple[str, str, str]]


def _read_repository(directory: Path, name: str, commit: str, paths: Sequence[str]) -> Files:
    clone = directory / name.partition("/")[2]
    if not clone.exists():
        subprocess.run(["git", "clone", "--bare", f"https://github.com/{name}", clone], check=True)
    command = ["git", "-C", str(clone), "archive", commit, *paths]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    with tarfile.open(fileobj=io.BytesIO(output)) as archive:
        streams = ((member.name, archive.extractfile(member)) for member in archive)
        return {path: stream.read().decode("utf-8-sig") for path, stream in streams if stream}


def _assign_part(document_id: str) -> str:
    """Split documents 60/20/20 by a hash of their IDs."""
    return PARTS[max(0, zlib.crc32(document_id.encode()) % 10 // 2 - 2)]


def _build_record(key: Record, text: str, events: Iterable[Event], offset: int = 0) -> Record:
    """Keep the events and arguments that lie in `text`, which starts at `offset` of a document."""

    def is_inside(span: Span) -> bool:
        return offset <= span[0] and span[1] <= offset + len(text)

    def shift(spans: Iterable[Span]) -> list[list[int]]:
        return [[start - offset, end - offset] for start, end in spans]

    annotations = [
        {
            "frame": frame,
            "target": shift(target),
            "roles": [
                {"name": name, "spans": shift([span])}
                for name, span in dict.fromkeys(roles)
                if is_inside(span)
            ],
        }
        for frame, target, roles in events
        if all(map(is_inside, target))
    ]
    return {**key, "text": text, "all_targets": True, "annotations": annotations}


def _join_words(words: Sequence[str]) -> tuple[str, Callable[[int, int], Span]]:
    """Return the text, and a function from a first word and an exclusive end to a span."""
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    return " ".join(words), lambda first, end: (starts[first], starts[end] - 1)


def _format_name(name: str) -> str:
    """Turn `MOVEMENT-UP-GAIN` or `ExplosiveDevice` into capitalized words."""
    return re.sub(r"[-_]|(?<=[a-z])(?=[A-Z])", " ", name.rstrip("0123456789")).capitalize()


def _parse_brat(standoff: str) -> BratDocument:
    document = BratDocument({}, {}, {}, [])
    for identifier, body in re.findall(r"(?m)^([TER]\d+)\t([^\t\r\n]*)", standoff):
        if ";" in body:  # a discontinuous entity
            continue
        first, *others = body.split()
        if identifier[0] == "T":
            document.spans[identifier] = int(others[0]), int(others[-1])
            document.types[identifier] = first
        elif identifier[0] == "E":
            document.events[identifier] = [field.split(":") for field in body.split()]
        else:
            source, destination = (field.partition(":")[2] for field in others)
            document.relations.append((first, source, destination))
    for identifier, [(_, trigger), *_] in document.events.items():
        if trigger in document.spans:
            document.spans[identifier] = document.spans[trigger]
    return document


def _list_brat_events(document: BratDocument, related: dict[str, list[list[str]]]) -> list[Event]:
    """Build events from their arguments, followed by the roles and IDs in `related`."""
    events = []
    for identifier, [(frame, trigger), *arguments] in document.events.items():
        roles = [
            (role.rstrip("0123456789"), document.spans[filler])
            for role, filler in (*arguments, *related.get(identifier, ()))
            if filler in document.spans and not role.startswith(IGNORED_BRAT_ROLES)
        ]
        if trigger in document.spans:
            events.append(Event(frame, [document.spans[trigger]], roles))
    return sorted(events, key=lambda event: event.target)


def _convert_wet_lab(files: Files) -> Records:
    """Make a sentence of each line after the title, and a role of each setting."""
    for path in sorted(path for path in files if path.endswith(".txt")):
        document, settings = _parse_brat(files[path[:-3] + "ann"]), defaultdict(list)
        for relation, source, destination in document.relations:
            if relation == "Setting":
                entity_type = document.types.get(destination)
                role = entity_type if entity_type in WET_LAB_SETTINGS else relation
                settings[source].append([role, destination])
        events = _list_brat_events(document, settings)
        for index, line in enumerate(list(re.finditer(r"\S(?:.*\S)?", files[path]))[1:]):
            key = {"id": f"{Path(path).stem}:{index}"}
            yield path.partition("/")[0], _build_record(key, line[0], events, line.start())


def _convert_materials(files: Files) -> Records:
    """Split the paragraphs after the DOI and title, and add conditions and apparatus as roles."""
    for part in PARTS:
        for name in files[f"sfex-{part}-fnames.txt"].split():
            text, document = files[f"data/{name}.txt"], _parse_brat(files[f"data/{name}.ann"])
            related = defaultdict(list)
            for relation, source, destination in document.relations:
                if relation == "Number_Of":  # a condition is a unit, with the number before it
                    number, unit = document.spans[source], document.spans[destination]
                    if 0 <= unit[0] - number[1] <= MAX_NUMBER_GAP:
                        document.spans[destination] = number[0], unit[1]
                elif relation in MATERIALS_RELATIONS:
                    related[destination].append([MATERIALS_RELATIONS[relation], source])
            events = _list_brat_events(document, related)
            body_start = len("".join(text.splitlines(keepends=True)[:2]))
            pattern = re.compile(r"\S.*?(?:(?<!Fig)(?<!Co)\.(?= [A-Z])|$)", re.MULTILINE)
            for index, match in enumerate(pattern.finditer(text, body_start)):
                key = {"id": f"{name}:{index}"}
                yield part, _build_record(key, match[0], events, match.start())


def _convert_phee(files: Files) -> Records:
    """Read the tokenized release, and keep the first event of a trigger with its main roles."""
    for part in PARTS:
        for row in map(json.loads, files[f"data/eeqa/{part}.json"].splitlines()):
            text, get_span = _join_words(row["sentence"])
            events: list[Event] = []
            for event in row["event"]:
                (frame, target), *roles = (
                    (name, get_span(first, last + 1)) for first, last, name in event
                )
                main_roles = [role for role in roles if role[0] in PHEE_ROLES]
                if all(other.target != [target] for other in events):
                    events.append(Event(frame, [target], main_roles))
            yield part, _build_record({"id": row["id"]}, text, events)


def _convert_crude_oil(files: Files) -> Records:
    """Read the gold-standard documents, without source URLs and repeated sentences."""
    seen_texts = set()
    for path in sorted(files, key=lambda path: ("Test Set" not in path, path)):
        document_id = Path(path).stem
        for row in json.loads(files[path]):
            text, get_span = _join_words(
                [TREEBANK_TOKENS.get(word, word.replace("\xa0", " ")) for word in row["words"]]
            )
            if text in seen_texts or text.startswith("http"):
                continue
            seen_texts.add(text)
            events = [
                Event(
                    _format_name(event["event_type"]),
                    [get_span(event["trigger"]["start"], event["trigger"]["end"])],
                    [
                        (_format_name(item["role"]), get_span(item["start"], item["end"]))
                        for item in event["arguments"]
                    ],
                )
                for event in row["golden-event-mentions"]
            ]
            yield _assign_part(document_id), _build_record({"doc": document_id}, text, events)


def _convert_wiki_events(files: Files) -> Records:
    """Pool the authors' parts, whose dev and test have only 20 documents each."""
    for part in PARTS:
        for row in map(json.loads, files[f"data/wikievents/{part}.jsonl"].strip().split("\n")):
            text, token_spans, sentence_spans = "", list[Span](), []
            for tokens, _ in row["sentences"]:
                start, previous_end = len(text), tokens[0][1]
                for word, token_start, token_end in tokens:
                    text += " " * (token_start > previous_end) + word
                    token_spans.append((len(text) - len(word), len(text)))
                    previous_end = token_end
                sentence_spans.append((start, len(text)))
            triggers = (event["trigger"] | {"id": event["id"]} for event in row["event_mentions"])
            spans = {
                item["id"]: (token_spans[item["start"]][0], token_spans[item["end"] - 1][1])
                for item in (*row["entity_mentions"], *triggers)
            }
            events = [
                Event(
                    event["event_type"].replace(".Unspecified", ""),
                    [spans[event["id"]]],
                    [
                        (_format_name(item["role"]), spans[item["entity_id"]])
                        for item in event["arguments"]
                    ],
                )
                for event in row["event_mentions"]
            ]
            for start, end in sentence_spans:
                record = _build_record({"doc": row["doc_id"]}, text[start:end], events, start)
                yield _assign_part(row["doc_id"]), record


def _convert_causal_news(files: Files) -> Records:
    """Make a relation's signal its target. A relation without a signal is dropped."""
    for path in sorted(files, reverse=True):
        for row in csv.DictReader(io.StringIO(files[path])):
            relations = map(_parse_causal_relation, ast.literal_eval(row["causal_text_w_pairs"]))
            events = [event for event in relations if event.target]
            record = _build_record({"doc": row["doc_id"]}, row["text"], events)
            yield _assign_part(row["doc_id"]), record


def _parse_causal_relation(markup: str) -> Event:
    event, starts, markup_length = Event("Causation", [], []), {}, 0
    for tag in re.finditer(r"<(/?)((?:ARG|SIG)\d+)>", markup):
        offset, name = tag.start() - markup_length, tag[2]
        markup_length += len(tag[0])
        if not tag[1]:
            starts[name] = offset
        elif name in CAUSAL_ROLES:
            event.roles.append((CAUSAL_ROLES[name], (starts[name], offset)))
        else:
            event.target.append((starts[name], offset))
    return event


SOURCES: dict[str, tuple[str, str, Sequence[str], Callable[[Files], Records]]] = {
    "wet-lab": (
        "chaitanya2334/WLP-Dataset",
        "1f51ae6e620a5aa3590acf725713f430783f56d7",
        PARTS,
        _convert_wet_lab,
    ),
    "phee": (
        "ZhaoyueSun/PHEE",
        "41489b08675d0b63a1eb7cd4f2d1946952833eb1",
        ["data/eeqa"],
        _convert_phee,
    ),
    "materials": (
        "olivettigroup/annotated-materials-syntheses",
        "dd6abd1774c8c573fa99ef937ee2c44301e021cc",
        ["data", *(f"sfex-{part}-fnames.txt" for part in PARTS)],
        _convert_materials,
    ),
    "crude-oil": (
        "meisin/CrudeOilNews-Corpus",
        "9fa4cfc51b00e985e53f909919a9d4907a11ca8b",
        ["annotations/Gold-standard"],
        _convert_crude_oil,
    ),
    "wiki-events": (
        "LWL-cpu/SCPRG-master",
        "c420d22df66df436227ea223b389533ea7df7fc7",
        [f"data/wikievents/{part}.jsonl" for part in PARTS],
        _convert_wiki_events,
    ),
    "causal-news": (
        "tanfiona/CausalNewsCorpus",
        "4796c7e89d9b346f8e1280dac441dacde2be6b86",
        [f"data/V2/{part}_subtask2_grouped.csv" for part in ("train", "dev")],
        _convert_causal_news,
    ),
}
"""The repository, commit, paths and converter of each set."""


def main() -> None:
    """Build every set, and print the number of sentences in each part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository_directory", type=Path)
    parser.add_argument("data_directory", type=Path)
    arguments = parser.parse_args()
    output_directory = arguments.data_directory / "domains"
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, (repository, commit, paths, convert) in SOURCES.items():
        files = _read_repository(arguments.repository_directory, repository, commit, paths)
        lines = defaultdict(list)
        for part, record in convert(files):
            lines[part].append(json.dumps(record, ensure_ascii=False) + "\n")
        for part in PARTS:
            content = gzip.compress("".join(lines[part]).encode(), mtime=0)
            (output_directory / f"{name}-{part}.jsonl.gz").write_bytes(content)
        print(name, *(f"{part}={len(lines[part])}" for part in PARTS))


if __name__ == "__main__":
    main()
