"""Dependency label schemes, and the grammatical function of their relations."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Scheme:
    """The relations of one label scheme, grouped by function.

    Attributes:
        name: The name in `Graph.scheme`.
        subjects: Subjects, including passive and expletive ones.
        objects: Direct objects.
        auxiliaries: Auxiliaries that depend on their main verb.
        passive_markers: Dependents that show their head to be passive.
        active_subject: The label of an inferred subject edge from an active predicate.
        passive_subject: The label of an inferred subject edge from a passive predicate.
        conjuncts: Dependents that share their head's subject.
        controlled_clauses: Clauses whose subject is their head's object, or else its subject.
        adverbial_clauses: Clauses that share their head's subject if they have none.
        adposition_objects: Objects of an adposition, in schemes where it heads its phrase.
        markers: Adpositions and conjunctions that depend on the word that they mark.
        particles: Verb particles.
        case_dependent: Relations whose arguments differ only in morphological case.
    """

    name: str
    subjects: frozenset[str]
    objects: frozenset[str]
    auxiliaries: frozenset[str]
    passive_markers: frozenset[str]
    active_subject: str
    passive_subject: str
    conjuncts: frozenset[str]
    controlled_clauses: frozenset[str]
    adverbial_clauses: frozenset[str]
    adposition_objects: frozenset[str]
    markers: frozenset[str]
    particles: frozenset[str]
    case_dependent: frozenset[str]


def _parse_relations(relations: str = "") -> frozenset[str]:
    """Include each relation in lowercase, as in spaCy, and in uppercase, as in treebanks."""
    return frozenset(f"{relations} {relations.upper()}".split())


CLEARNLP = Scheme(
    name="clearnlp",
    subjects=_parse_relations("nsubj nsubjpass csubj csubjpass expl"),
    objects=_parse_relations("dobj"),
    auxiliaries=_parse_relations("aux auxpass"),
    passive_markers=_parse_relations("auxpass nsubjpass csubjpass agent"),
    active_subject="nsubj",
    passive_subject="nsubjpass",
    conjuncts=_parse_relations("conj"),
    controlled_clauses=_parse_relations("xcomp acomp oprd"),
    adverbial_clauses=_parse_relations("advcl"),
    adposition_objects=_parse_relations("pobj pcomp"),
    markers=_parse_relations("mark"),
    particles=_parse_relations("prt"),
    case_dependent=_parse_relations(),
)
UD = Scheme(
    name="ud",
    subjects=_parse_relations("nsubj nsubj:pass csubj csubj:pass nsubjpass csubjpass expl"),
    objects=_parse_relations("obj dobj"),
    auxiliaries=_parse_relations("aux aux:pass aux:tense auxpass"),
    passive_markers=_parse_relations(
        "aux:pass nsubj:pass csubj:pass obl:agent nmod:agent auxpass nsubjpass csubjpass"
    ),
    active_subject="nsubj",
    passive_subject="nsubj:pass",
    conjuncts=_parse_relations("conj"),
    controlled_clauses=_parse_relations("xcomp"),
    adverbial_clauses=_parse_relations("advcl"),
    adposition_objects=_parse_relations(),
    markers=_parse_relations("case mark"),
    particles=_parse_relations("compound:prt"),
    case_dependent=_parse_relations("obl iobj nmod"),
)
# TIGER makes the auxiliary the head, so the main verb gets its subject as a controlled clause.
TIGER = Scheme(
    name="tiger",
    subjects=_parse_relations("sb ep"),
    objects=_parse_relations("oa"),
    auxiliaries=_parse_relations("pm"),
    passive_markers=_parse_relations("sbp"),
    active_subject="sb",
    passive_subject="sb",
    conjuncts=_parse_relations("cj cd"),
    controlled_clauses=_parse_relations("oc pd"),
    adverbial_clauses=_parse_relations(),
    adposition_objects=_parse_relations("nk"),
    markers=_parse_relations("cp"),
    particles=_parse_relations("svp"),
    case_dependent=_parse_relations(),
)
# The English scheme of CoNLL-2009, in which auxiliaries, conjunctions and "to" are heads too.
PENN = Scheme(
    name="penn",
    subjects=_parse_relations("sbj"),
    objects=_parse_relations("obj"),
    auxiliaries=_parse_relations(),
    passive_markers=_parse_relations("lgs"),
    active_subject="sbj",
    passive_subject="sbj",
    conjuncts=_parse_relations("coord conj"),
    controlled_clauses=_parse_relations("vc oprd im prd"),
    adverbial_clauses=_parse_relations("adv prp"),
    adposition_objects=_parse_relations("pmod sub"),
    markers=_parse_relations(),
    particles=_parse_relations("prt"),
    case_dependent=_parse_relations(),
)
SCHEMES = {scheme.name: scheme for scheme in (CLEARNLP, UD, TIGER, PENN)}


def infer_scheme(labels: Iterable[str]) -> Scheme:
    """Return the label scheme of a spaCy parser.

    Args:
        labels: The relations that the parser predicts.
    """
    relations = set(labels)
    if "sb" in relations:
        return TIGER
    return CLEARNLP if "pobj" in relations else UD
