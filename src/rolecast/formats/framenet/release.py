"""FrameNet releases: their sentences, the standard split and the frame inventory.

Parsed files are cached as plain lists, which load several times faster than validated records.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rolecast.data.inventory import Frame, Inventory, RoleType
from rolecast.data.sentence import Annotation, Negative, Role, Sentence, compute_text_key
from rolecast.errors import RolecastError
from rolecast.formats.framenet.reader import parse_lexical_unit, read_framenet
from rolecast.formats.read_cache import read_cached_rows
from rolecast.formats.safe_xml import Element, get_local_name, iter_elements
from rolecast.formats.sources import Source
from rolecast.utils import downloads

_MAX_PATH_CHARACTERS = 4096
_DEFINITION_EXAMPLE = re.compile(r"<ex>.*?</ex>", re.DOTALL)
_DEFINITION_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_PARTS = ("exemplars", "fulltext", "train", "dev", "test")
_HELD_OUT_DOCUMENTS = {
    "test": {
        "ANC": "110CYL067 110CYL069 112C-L013 IntroHongKong StephanopoulosCrimes WhereToHongKong",
        "KBEval": "atm Brandeis cycorp parc Stanford utd-icsi",
        "LUCorpus-v0.3": "20000410_nyt-NEW AFGP-2002-602187-Trans enron-thread-159550 "
        "IZ-060316-01-Trans-1 SNO-525 sw2025-ms98-a-trans.ascii-1-NEW",
        "Miscellaneous": "Hound-Ch14 SadatAssassination",
        "NTI": "NorthKorea_Introduction Syria_NuclearOverview",
        "PropBank": "AetnaLifeAndCasualty",
    },
    "dev": {
        "ANC": "110CYL072",
        "KBEval": "MIT",
        "LUCorpus-v0.3": "20000415_apw_eng-NEW ENRON-pearson-email-25jul02",
        "Miscellaneous": "Hijack",
        "NTI": "NorthKorea_NuclearOverview WMDNews_062606",
        "PropBank": "TicketSplitting",
    },
}
_SPLIT_BY_FILE_NAME = {
    f"{corpus}__{document}.xml": split
    for split, corpora in _HELD_OUT_DOCUMENTS.items()
    for corpus, documents in corpora.items()
    for document in documents.split()
}


@dataclass(frozen=True, slots=True)
class Release:
    """A FrameNet release on disk, or a part of one.

    Attributes:
        directory: The directory that contains `lu/`, `fulltext/` and `frame/`.
        part: "exemplars", "fulltext", "train", "dev" or "test", or "" for all sentences.
    """

    directory: Path
    part: str = ""

    def list_identifying_files(self) -> list[Path]:
        """Return the index files, or all XML files if there are none, for use in a cache key."""
        return sorted(self.directory.glob("*Index.xml")) or sorted(self.directory.glob("*/*.xml"))

    def read_sentences(self, skipped: Counter[str]) -> Iterator[Sentence]:
        """Read the selected part.

        Args:
            skipped: Counts of skipped input, updated in place.

        Returns:
            An iterator over the sentences.

        Raises:
            RolecastError: If a file is malformed.
        """
        if self.part in ("dev", "test"):
            return self._read_subdirectory("fulltext", skipped, self.part)
        if self.part == "train":
            return self._read_training_split(skipped)
        if self.part:
            return self._read_subdirectory(
                "lu" if self.part == "exemplars" else "fulltext", skipped
            )
        return self._read_all(skipped)

    def _read_all(self, skipped: Counter[str]) -> Iterator[Sentence]:
        """Yield the exemplars that do not repeat the full text, and then the full text."""
        full_text = list(self._read_subdirectory("fulltext", skipped))
        full_text_keys = {
            (sentence.id, annotation.frame, annotation.target)
            for sentence in full_text
            for annotation in sentence.annotations
        }
        for sentence in self._read_subdirectory("lu", skipped):
            sentence_id = sentence.id.partition(":")[2]
            if sentence.annotations and all(
                (sentence_id, annotation.frame, annotation.target) in full_text_keys
                for annotation in sentence.annotations
            ):
                skipped["exemplar that the full text also has"] += 1
            else:
                yield sentence
        yield from full_text

    def _read_training_split(self, skipped: Counter[str]) -> Iterator[Sentence]:
        held_out_keys = {
            compute_text_key(sentence.text)
            for split in _HELD_OUT_DOCUMENTS
            for sentence in self._read_subdirectory("fulltext", Counter(), split)
        }
        for sentence in self._read_subdirectory("fulltext", skipped, "train"):
            if compute_text_key(sentence.text) in held_out_keys:
                skipped["sentence that is also in dev or test"] += 1
            else:
                yield sentence

    def _read_subdirectory(
        self, name: str, skipped: Counter[str], split: str | None = None
    ) -> Iterator[Sentence]:
        if not (self.directory / name).is_dir():
            return
        for file_name, skipped_in_file, rows in read_cached_rows(
            self.directory / name, _serialize_file
        ):
            if split is None or _SPLIT_BY_FILE_NAME.get(file_name, "train") == split:
                if skipped_in_file:
                    skipped.update(skipped_in_file)
                yield from map(_deserialize_sentence, rows)


def find_release(name: str | Path) -> Release | None:
    """Resolve a release, and download it on first use if it is given by name.

    Args:
        name: A name such as "framenet:1.7:train", or a path.

    Returns:
        The release, or None if `name` is a path without the layout of a release.

    Raises:
        RolecastError: If the version or part is unknown, or the download fails.
    """
    if isinstance(name, str) and name.lower().startswith("framenet:"):
        version, _, part = name.lower().removeprefix("framenet:").partition(":")
        if f"framenet:{version}" not in downloads.NLTK_CORPORA or part not in ("", *_PARTS):
            raise RolecastError(
                f"There is no '{name}'. Use framenet:1.7 or framenet:1.5, alone or followed by "
                f"one of :{', :'.join(_PARTS)}."
            )
        return Release(downloads.download_resource(f"framenet:{version}"), part)
    directory = Path(name)
    if len(str(name)) < _MAX_PATH_CHARACTERS and any(
        any(directory.glob(f"{subdirectory}/*.xml")) for subdirectory in ("lu", "fulltext", "frame")
    ):
        return Release(directory)
    return None


def read_frame_directory(directory: Path) -> Inventory:
    """Read all frame files of a release, through the cache.

    Args:
        directory: The release's `frame/` directory.

    Returns:
        The frames by name.

    Raises:
        RolecastError: If a file is not a frame file.
    """
    rows = read_cached_rows(directory, lambda path: _serialize_frame(Source.from_path(path)))
    return dict(map(_deserialize_frame, rows))


def read_frame(source: Source) -> Inventory:
    """Read one frame file.

    Args:
        source: A file with the root `<frame>`.

    Returns:
        An inventory of that frame.

    Raises:
        RolecastError: If the XML is malformed or has another root.
    """
    return dict([_deserialize_frame(_serialize_frame(source))])


def _serialize_file(path: Path) -> Any:
    source = Source.from_path(path)
    rows = []
    for sentence in read_framenet(source):
        annotations = list(map(_serialize_annotation, sentence.annotations))
        rows.append(
            [sentence.text, sentence.id, sentence.all_targets, annotations, *sentence.rejected]
        )
    return path.name, source.warnings, rows


def _serialize_annotation(annotation: Annotation) -> list[Any]:
    """List the fields in the order of the `Annotation` and `Role` constructors."""
    roles = [
        [role.name, role.spans, role.rank, role.extra, role.confidence] for role in annotation.roles
    ]
    details = [
        annotation.lemma,
        annotation.pos,
        annotation.heads_only,
        annotation.roles_unknown,
        annotation.confidence,
        annotation.source,
        annotation.extra,
        annotation.factuality,
    ]
    return [annotation.frame, annotation.target, roles, details]


def _deserialize_sentence(row: Any) -> Sentence:
    text, sentence_id, all_targets, annotation_rows, *rejected = row
    annotations = []
    for frame, target, role_rows, details in annotation_rows:
        roles = [
            Role(name, tuple(map(tuple, spans)), *fields) for name, spans, *fields in role_rows
        ]
        annotations.append(Annotation(frame, tuple(map(tuple, target)), tuple(roles), *details))
    negatives = [Negative(tuple(map(tuple, target)), frame) for target, frame in rejected]
    return Sentence(text, sentence_id, annotations, None, all_targets, rejected=negatives)


def _serialize_frame(source: Source) -> Any:
    *_, root = iter_elements(
        source, "nothing-but-the-root"
    )  # No tag matches, so nothing is cleared.
    if get_local_name(root) != "frame" or not root.get("name"):
        raise source.make_error(
            None,
            f"this is XML with the root <{get_local_name(root)}>, but a frame inventory is "
            "expected here: FrameNet's <frame> with a name, or PropBank's <frameset>.",
        )
    roles = [
        (role.get("name"), role.get("coreType", ""), _extract_definition(role))
        for role in root.iterfind("{*}FE[@name]")
    ]
    units = (parse_lexical_unit(unit.get("name", "")) for unit in root.iterchildren("{*}lexUnit"))
    return root.get("name"), _extract_definition(root), roles, list(dict.fromkeys(units))


def _deserialize_frame(row: Any) -> tuple[str, Frame]:
    name, definition, roles, lexical_units = row
    return name, Frame(
        {role: RoleType(core_type, role_definition) for role, core_type, role_definition in roles},
        definition,
        [(lemma, pos or "") for lemma, pos in lexical_units if lemma],
    )


def _extract_definition(element: Element) -> str:
    """Return a definition without its embedded markup and example sentences."""
    markup = _DEFINITION_EXAMPLE.sub(" ", element.findtext("{*}definition") or "")
    return " ".join(html.unescape(_DEFINITION_TAG.sub("", markup)).split())
