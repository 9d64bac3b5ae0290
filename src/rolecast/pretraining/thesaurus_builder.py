"""Deriving the bundled thesaurus from WordNet and from PropBank's rolesets."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from rolecast.data.inventory import Inventory
from rolecast.labelers.encoder.bundled import SCHEMAS, load_bundled_frames
from rolecast.lexicon.thesaurus import MAX_TYPICALITY, THESAURUS_DIRECTORY, Sense, Thesaurus
from rolecast.utils.downloads import download_resource
from rolecast.utils.files import write_directory

_FILE_SUFFIXES = {"v": "verb", "n": "noun", "a": "adj", "r": "adv"}
_SENSE_KEY_CLASSES = {"1": "n", "2": "v", "3": "a", "4": "r", "5": "a"}
# The lexicographer files of acts, attributes, cognition, communication, events, feelings,
# phenomena, possession, processes and states.
_EVENT_NOUN_FILES = {4, 7, 9, 10, 11, 12, 19, 21, 22, 26}
_DERIVATION, _ANTONYM, _HYPERNYM, _SIMILAR = "+", "!", "@", "&"
_EQUIVALENT_POINTERS = {_DERIVATION, "$", "\\"}  # also verb groups and pertainyms
_TYPICALITY_EXPONENT = 0.3
_ROLESET_TYPICALITIES = (8, 6)  # of a lemma's first roleset, and of its others
_GLOSS_PREFIX = re.compile(r"^(to |cause to |\w+ly )+")
_LIGHT_VERB = re.compile(
    "act|be|become|bring|cause|come|do|fall|get|give|go|grow|have|hold|keep|lose|make|move|put|run"
    "|set|take|turn|use"
)
_PLAIN_LEMMA = re.compile(r"[a-z]+([ -][a-z]+)?")

# Contrasts that WordNet lacks: reversals, converses, and attempts against their results. Each lemma
# is opposed to those on the other side of its line. They are model-labelled.
_CONTRASTS = """
marry wed marriage wedding | divorce annul annulment separate separation widow betroth engagement
appoint appointment hire recruit elect election win award | nominate nomination shortlist
appoint appointment hire recruit elect election | dismiss dismissal fire sack oust resign
found establish establishment create | dissolve dissolution disband abolish abolition
arrest detain imprison jail | release free
buy purchase | bid lease rent
die | kill murder slay assassinate
kill die | injure wound survive
win receive | give grant confer bestow award
inherit | bequeath
learn | teach
lose | beat defeat
own | belong
precede | follow succeed
approve approval | reject rejection veto
activate activation stimulate stimulation induce induction | inhibit inhibition suppress suppression
rise increase grow climb fall decrease decline drop | fluctuate fluctuation shift vary change
"""
# The two directions on a scale, for which WordNet has few senses: first the change itself, and then
# causing it. Each side is a set of synonyms. They are model-labelled too.
_SCALES = (
    (
        "rise increase grow growth climb jump gain surge soar spike rally rebound advance"
        " up higher",
        "fall decrease decline drop dip slip slide slump sink tumble plunge shrink down lower",
    ),
    (
        "raise increase boost lift hike elevate enhance augment upregulate",
        "lower decrease reduce cut trim slash diminish attenuate downregulate",
    ),
)
_SCALE_TYPICALITY = 8

_SynsetId = tuple[str, str]
"""A word class and a byte offset."""


class _Synset(NamedTuple):
    lemmas: list[str]
    lexicographer_file: int
    is_satellite: bool
    gloss: str
    pointers: list[tuple[str, _SynsetId]]


def write_bundled_thesaurus(rolesets: Inventory) -> None:
    """Build the thesaurus, and replace the one in the package. WordNet is downloaded on first use.

    Args:
        rolesets: PropBank's rolesets.
    """
    lexicons = [load_bundled_frames("english", name).identifier.lexical_units for name in SCHEMAS]
    known_lemmas = {lemma for lexicon in lexicons for lemma in lexicon.counts}
    thesaurus = build_thesaurus(download_resource("wordnet"), rolesets, known_lemmas)
    with write_directory(THESAURUS_DIRECTORY, "thesaurus") as temporary_directory:
        thesaurus.save(temporary_directory)


def build_thesaurus(
    wordnet_directory: Path, rolesets: Inventory, known_lemmas: Collection[str]
) -> Thesaurus:
    """Build the graph of the senses that may be events.

    Args:
        wordnet_directory: The directory of WordNet's database files.
        rolesets: PropBank's rolesets.
        known_lemmas: The lemmas of the bundled models' lexicons. Other lemmas are kept only as
            verbs, or as nouns that are derived from verbs.

    Returns:
        The thesaurus.
    """
    synsets = dict(_read_synsets(wordnet_directory))
    typicalities = _read_typicalities(wordnet_directory)
    members = {
        key: lemmas
        for key, synset in synsets.items()
        if (lemmas := _select_lemmas(key[0], synset, known_lemmas))
    }
    indices = {key: index for index, key in enumerate(members)}
    first_senses: dict[str, int] = {}
    for key, lemmas in members.items():
        for lemma in lemmas:
            if key[0] == "v" and typicalities[lemma, key] == MAX_TYPICALITY:
                first_senses.setdefault(lemma, indices[key])
    senses = []
    for key, lemmas in members.items():
        synset = synsets[key]
        sense = Sense({lemma: typicalities[lemma, key] for lemma in lemmas}, [], [], [])
        if key[0] == "v":
            sense.hypernyms.extend(_find_gloss_senses(synset.gloss, lemmas, first_senses))
        for symbol, other in dict.fromkeys(synset.pointers):
            if (index := indices.get(other)) is None or index in sense.hypernyms:
                continue
            if symbol == _HYPERNYM or (symbol == _SIMILAR and synset.is_satellite):
                sense.hypernyms.append(index)
            elif symbol in _EQUIVALENT_POINTERS and index < indices[key]:
                sense.equivalents.append(index)
            elif symbol == _ANTONYM and index < indices[key]:
                sense.antonyms.append(index)
        senses.append(sense)
    senses += _convert_rolesets(rolesets, first_senses)
    for group in _CONTRASTS.strip().splitlines():
        left, right = (side.split() for side in group.split("|"))
        antonyms = list(range(len(senses), len(senses) + len(left)))
        senses += [Sense({lemma: MAX_TYPICALITY}, [], [], []) for lemma in left]
        senses += [Sense({lemma: MAX_TYPICALITY}, [], [], antonyms) for lemma in right]
    for sides in _SCALES:
        upward, downward = (dict.fromkeys(side.split(), _SCALE_TYPICALITY) for side in sides)
        senses += [Sense(upward, [], [], []), Sense(downward, [], [], [len(senses)])]
    return Thesaurus(senses)


def _select_lemmas(word_class: str, synset: _Synset, known_lemmas: Collection[str]) -> list[str]:
    if word_class == "n" and synset.lexicographer_file not in _EVENT_NOUN_FILES:
        return []
    is_deverbal = word_class == "n" and any(
        symbol == _DERIVATION and other[0] == "v" for symbol, other in synset.pointers
    )
    return [
        lemma
        for lemma in synset.lemmas
        if _PLAIN_LEMMA.fullmatch(lemma)
        and (word_class == "v" or lemma in known_lemmas or (is_deverbal and lemma.isalpha()))
    ]


def _read_synsets(directory: Path) -> Iterator[tuple[_SynsetId, _Synset]]:
    for word_class, suffix in _FILE_SUFFIXES.items():
        for line in (directory / f"data.{suffix}").read_text("utf-8").splitlines():
            if line.startswith(" "):  # the license
                continue
            record, _, gloss = line.partition("|")
            offset, file_number, synset_type, lemma_count, *fields = record.split()
            end = 2 * int(lemma_count, 16)
            lemmas = [lemma.partition("(")[0].replace("_", " ") for lemma in fields[:end:2]]
            pointers = [
                (fields[start], (fields[start + 2].replace("s", "a"), fields[start + 1]))
                for start in range(end + 1, end + 1 + 4 * int(fields[end]), 4)
            ]
            yield (
                (word_class, offset),
                _Synset(
                    lemmas, int(file_number), synset_type == "s", gloss.partition('"')[0], pointers
                ),
            )


def _read_typicalities(directory: Path) -> dict[tuple[str, _SynsetId], int]:
    """Rate each sense of a lemma by its smoothed count, relative to the first of its word class."""
    counts: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for line in (directory / "index.sense").read_text("utf-8").splitlines():
        sense_key, offset, rank, count = line.split()
        lemma, _, details = sense_key.partition("%")
        key = lemma.replace("_", " "), _SENSE_KEY_CLASSES[details[0]]
        counts[key][offset] = int(count) + 1 / int(rank) ** 0.5
    typicalities = {}
    for (lemma, word_class), by_offset in counts.items():
        for offset, smoothed_count in by_offset.items():
            ratio = (smoothed_count / max(by_offset.values())) ** _TYPICALITY_EXPONENT
            typicalities[lemma, (word_class, offset)] = max(1, round(MAX_TYPICALITY * ratio))
    return typicalities


def _convert_rolesets(rolesets: Inventory, first_senses: dict[str, int]) -> Iterator[Sense]:
    """Turn each roleset into a sense of its aliases."""
    roleset_counts: Counter[str] = Counter()
    for frame in rolesets.values():
        aliases = dict.fromkeys(lemma for lemma, _ in frame.lexical_units)
        roleset_counts.update(aliases.keys())
        lemmas = {
            lemma: _ROLESET_TYPICALITIES[roleset_counts[lemma] > 1]
            for lemma in aliases
            if _PLAIN_LEMMA.fullmatch(lemma)
        }
        hypernyms = _find_gloss_senses(frame.definition, lemmas, first_senses)
        if lemmas and (hypernyms or len(lemmas) > 1):
            yield Sense(lemmas, hypernyms, [], [])


def _find_gloss_senses(
    gloss: str, lemmas: Collection[str], first_senses: dict[str, int]
) -> list[int]:
    """Find the senses of `go up` and `increase` in the gloss `(cause to) go up fast, increase`."""
    senses = []
    for phrase in re.split(r"[,;/]", re.sub(r"\(.*?\)", "", gloss.lower())):
        words = _GLOSS_PREFIX.sub("", phrase.strip()).split()
        length = 2 if " ".join(words[:2]) in first_senses else 1
        verb = " ".join(words[:length])
        is_coordinated = words[length : length + 1] in (["and"], ["or"])  # go up and down
        is_informative = not (is_coordinated or _LIGHT_VERB.fullmatch(verb) or verb in lemmas)
        if verb in first_senses and is_informative:
            senses.append(first_senses[verb])
    return list(dict.fromkeys(senses))
