"""A model from an inventory alone, assembled from the frames of the bundled FrameNet model.

Each listed word has senses in FrameNet. Those that fit the user's frame become variants of it, with
FrameNet's weights under the user's role names. The other senses become rejected variants.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from rolecast.data.inventory import Frame, Inventory, RoleType
from rolecast.data.sentence import Annotation, Sentence
from rolecast.labelers.encoder.bundled import load_bundled_base, load_bundled_frames
from rolecast.labelers.encoder.components import BaseModel, FrameModel
from rolecast.labelers.encoder.features import l2_normalize
from rolecast.labelers.encoder.labeler import EncoderLabeler
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.target_identification import CLOSED_LEXICON_BONUS, TargetIdentifier
from rolecast.labelers.encoder.training.frames import embed_descriptions, split_label_name
from rolecast.labelers.encoder.training.modules import LabelEmbeddings, describe_labels
from rolecast.labelers.encoder.windows import normalize_lemma
from rolecast.lexicon.lexical_units import LexicalUnits
from rolecast.utils.arrays import FloatArray
from rolecast.utils.logging import logger

_MIN_JOINT_PROBABILITY = 0.39  # just below the minimum target probability of a clear verb

# A sense's score is its cosine with the senses of the frame's other words, plus these terms.
_DESCRIPTION_WEIGHT, _FREQUENCY_WEIGHT = 1.0, 0.02
_SENSE_MARGIN = 0.12  # below the word's best score, within which a sense is accepted
_MIN_SENSE_SCORE = 0.08  # unless no word of the frame reaches it

# A role pair's score is the cosine of the two label vectors, plus these terms.
_NAME_WEIGHT, _SAME_NAME_BONUS, _CORE_BONUS, _SAME_RANK_BONUS = 1.0, 1.0, 0.25, 0.1
_MAIN_ROLE_BONUS = 0.35  # for a FrameNet role that is the subject or object of a simple clause
_PROBE_SUBJECT, _PROBE_OBJECT = "They will ", " it."
_ORDER_PENALTY = 0.015  # per index of the FrameNet role: the main ones tend to be listed first
_ADJUNCT_PENALTY = 0.3  # for roles such as Explanation, which resemble many names a little
_MIN_ROLE_SCORE = 0.75
_DEFAULT_CORE_COUNT = 2  # the first roles of a frame, if the inventory gives no core types
_FRAMENET_NAMES = {"price": "money", "cost": "money", "reason": "explanation"}
_CIRCUMSTANCES = {
    **dict.fromkeys(("time", "date", "when", "year", "day"), "Time"),
    **dict.fromkeys(("place", "location", "where", "site", "venue"), "Place"),
}


class _Variant(NamedTuple):
    """A user's frame as one FrameNet frame realizes it. The source "" has no pretrained weights."""

    frame: str
    source: str
    is_rejected: bool = False


def build_zero_shot_model(inventory: Inventory) -> tuple[BaseModel, FrameModel]:
    """Build a model of English without annotations.

    Args:
        inventory: The frames, with their roles, definitions and words.

    Returns:
        The bundled base model, and the frames.
    """
    words = {
        name: list(
            dict.fromkeys(filter(None, (normalize_lemma(word) for word, _ in frame.lexical_units)))
        )
        for name, frame in inventory.items()
    }
    if missing := [name for name in words if not words[name]]:
        logger.warning(
            "These frames have no words, so they are never predicted: %s.", ", ".join(missing)
        )
    base, framenet = load_bundled_base("english"), load_bundled_frames("english", "framenet")
    inventory = {name: _infer_core_types(frame) for name, frame in inventory.items()}
    lexicon, primary_variants = _select_senses(words, inventory, base, framenet)
    if unknown := [
        item.frame for item in primary_variants if words[item.frame] and not item.source
    ]:
        logger.warning(
            "English FrameNet has no word of these frames, so their roles are unreliable: %s. "
            "Add a common English verb, or a few seeds.",
            ", ".join(unknown),
        )
    names = {variant: variant.frame for variant in primary_variants}
    for counts in lexicon.values():
        for variant in counts:
            names.setdefault(variant, f"{variant.frame} [{variant.source} {len(names)}]")
    labels = LabelSet(
        {name: _get_core_types(inventory[item.frame]) for item, name in names.items()}
    )
    source_weights = framenet.identifier.frame_weights
    weights = np.zeros((len(names), source_weights.shape[1]), np.float32)
    for row, variant in zip(weights, names, strict=True):
        if variant.source:
            row[:] = source_weights[framenet.labels.frame_ids[variant.source]]
    units = LexicalUnits(
        {
            lemma: {names[variant]: count for variant, count in counts.items()}
            for lemma, counts in lexicon.items()
        },
        framenet.identifier.lexical_units.inflections,
    )
    return base, FrameModel(
        labels,
        _build_label_vectors(
            list(names), _probe_main_roles(lexicon, base, framenet), inventory, base, framenet
        ),
        TargetIdentifier(units, weights, CLOSED_LEXICON_BONUS, auxiliary_lemmas=sorted(lexicon)),
        steps=0,
        likely_words=list(lexicon),
        adaptation_strength=1.0,  # the mapping is as uncertain as a fit to a few seeds
        min_joint_probability=_MIN_JOINT_PROBABILITY,
        frame_aliases={name: item.frame for item, name in names.items() if name != item.frame},
        requires_role=True,
        rejected_frames=[name for variant, name in names.items() if variant.is_rejected],
    )


def _get_core_types(frame: Frame) -> dict[str, str]:
    return {name: role.core_type for name, role in frame.roles.items()}


def _find_circumstance(role: str) -> str:
    """Return "Time" or "Place" if the last word of a role's name means that, and otherwise ""."""
    return _CIRCUMSTANCES.get(split_label_name(role).rpartition(" ")[2], "")


def _infer_core_types(frame: Frame) -> Frame:
    participants = [name for name in frame.roles if not _find_circumstance(name)]
    core_names = participants[:_DEFAULT_CORE_COUNT]
    roles = {
        name: RoleType(
            role.core_type or ("Core" if name in core_names else "Peripheral"), role.definition
        )
        for name, role in frame.roles.items()
    }
    return replace(frame, roles=roles)


def _select_senses(
    words: dict[str, list[str]], inventory: Inventory, base: BaseModel, framenet: FrameModel
) -> tuple[dict[str, dict[_Variant, float]], list[_Variant]]:
    """Return the count of each word's variants, and the variant that fits each frame best."""
    units = framenet.identifier.lexical_units
    _, descriptions = embed_descriptions(list(words), inventory, base)
    inflected_lemmas = defaultdict(list)
    for form in units.counts:
        for lemma in units.inflections.get_lemma_candidates(form):
            inflected_lemmas[lemma].append(form)
    # For each word and sense, the frames that compete for it: (is accepted, score, frame, count).
    claims: dict[tuple[str, str], list[tuple[bool, float, str, float]]] = defaultdict(list)
    primary_variants = []
    for (frame, lemmas), description in zip(words.items(), descriptions, strict=True):
        scores = _score_senses(lemmas, description, framenet)
        best_score = max((max(senses.values()) for senses in scores.values()), default=0)
        accepted, totals = set[tuple[str, str]](), dict[str, float]()
        for lemma, senses in scores.items():
            min_score = max(max(senses.values()) - _SENSE_MARGIN, min(_MIN_SENSE_SCORE, best_score))
            for source, score in senses.items():
                if score >= min_score:
                    accepted.add((lemma, source))
                    totals[source] = totals.get(source, 0) + score
        primary = _Variant(frame, max(totals, key=totals.__getitem__, default=""))
        primary_variants.append(primary)
        for lemma in lemmas:
            # Lemmas that share a form compete too: `find` for `found`, and `building` for `build`.
            homographs = {*units.find_exact_lemmas(lemma.split()), *inflected_lemmas[lemma]}
            counts = units.get_frame_counts(sorted(homographs))
            if not any((lemma, source) in accepted for source in counts):
                # FrameNet lacks the intended sense, so the best one of the other words competes.
                counts = {**counts, primary.source: 0} if primary.source else {"": 0}
                accepted.add((lemma, primary.source))
            for source, count in counts.items():
                score = scores.get(lemma, {}).get(source, 0)
                claims[lemma, source].append(((lemma, source) in accepted, score, frame, count))
    lexicon: dict[str, dict[_Variant, float]] = {}
    for (lemma, source), competing in claims.items():
        is_accepted, _, frame, count = max(competing)
        lexicon.setdefault(lemma, {})[_Variant(frame, source, not is_accepted)] = count
    return lexicon, primary_variants


def _score_senses(
    lemmas: list[str], description: FloatArray, framenet: FrameModel
) -> dict[str, dict[str, float]]:
    """Score how well each FrameNet sense of a frame's words fits the frame."""
    counts, weights = framenet.identifier.lexical_units.counts, framenet.identifier.frame_weights
    centered = weights[:, :-1] - weights[:, :-1].mean(0)  # the last column is the bias
    vectors = {
        lemma: l2_normalize(centered[[framenet.labels.frame_ids[name] for name in counts[lemma]]])
        for lemma in lemmas
        if counts.get(lemma)
    }
    scores = {}
    for lemma, own in vectors.items():
        cosines = [(own @ rows.T).max(1) for other, rows in vectors.items() if other != lemma]
        values = sum(cosines) / max(1, len(cosines)) + _DESCRIPTION_WEIGHT * own @ description
        values += _FREQUENCY_WEIGHT * np.log1p(list(counts[lemma].values()))
        scores[lemma] = dict(zip(counts[lemma], values.tolist(), strict=True))
    return scores


def _probe_main_roles(
    lexicon: dict[str, dict[_Variant, float]], base: BaseModel, framenet: FrameModel
) -> dict[str, list[str]]:
    """Find the roles of each FrameNet frame's subject and object, by labeling a short clause."""
    probes = []
    for lemma, variants in lexicon.items():
        target = ((len(_PROBE_SUBJECT), len(_PROBE_SUBJECT) + len(lemma)),)
        sources = [item.source for item in variants if item.source and not item.is_rejected]
        annotations = [Annotation(source, target) for source in sources]
        probes.append(Sentence(_PROBE_SUBJECT + lemma + _PROBE_OBJECT, annotations=annotations))
    main_roles: dict[str, list[str]] = {}
    for sentence in EncoderLabeler(base, framenet).predict(probes, "frames"):
        for annotation in sentence.annotations:
            main_roles.setdefault(annotation.frame, [role.name for role in annotation.roles])
    return main_roles


def _build_label_vectors(
    variants: Sequence[_Variant],
    main_roles: dict[str, list[str]],
    inventory: Inventory,
    base: BaseModel,
    framenet: FrameModel,
) -> FloatArray:
    """Take FrameNet's vectors where a label corresponds, and otherwise embed its description."""
    labels = LabelSet({name: _get_core_types(frame) for name, frame in inventory.items()})
    embeddings = LabelEmbeddings(
        describe_labels(labels, inventory),
        base.backbone.encode_names,
        base.config,
        base.label_features,
    )
    embeddings.load_pretrained(base.label_encoder, {})
    described = embeddings.compute_table().numpy()
    role_groups = [*labels.frames.values()]
    role_groups += [framenet.labels.frames[item.source] for item in variants if item.source]
    role_names = list(dict.fromkeys(role for group in role_groups for role in group))
    embedded = base.backbone.encode_names([split_label_name(role) or role for role in role_names])
    name_vectors = dict(zip(role_names, l2_normalize(embedded), strict=True))
    frame_rows, role_rows = [], []
    for frame, source, _ in variants:
        frame_vector, role_vectors = _get_vectors(labels, described, frame)
        if source:
            frame_vector, source_vectors = _get_vectors(
                framenet.labels, framenet.label_vectors, source
            )
            scores = l2_normalize(role_vectors) @ l2_normalize(source_vectors).T
            scores += _compare_roles(
                labels.frames[frame],
                framenet.labels.frames[source],
                main_roles.get(source, []),
                name_vectors,
            )
            for row, column in zip(
                *linear_sum_assignment(np.maximum(scores, _MIN_ROLE_SCORE), maximize=True),
                strict=True,
            ):
                if scores[row, column] > _MIN_ROLE_SCORE:
                    role_vectors[row] = source_vectors[column]
        frame_rows.append(frame_vector)
        role_rows.append(role_vectors)
    return np.vstack([*frame_rows, *role_rows])


def _get_vectors(labels: LabelSet, table: FloatArray, frame: str) -> tuple[FloatArray, FloatArray]:
    """Return a frame's vector, and a copy of its roles' vectors."""
    role_ids = labels.get_role_ids(frame)
    rows = [len(labels.frames) + role_ids[role] for role in labels.frames[frame]]
    return table[labels.frame_ids[frame]], table[rows]


def _compare_roles(
    roles: dict[str, str],
    source_roles: dict[str, str],
    main_roles: list[str],
    name_vectors: dict[str, FloatArray],
) -> FloatArray:
    """Score each pair of a user's role and a FrameNet role by their names, core types and order."""
    core_roles = [role for role in roles if roles[role] == "Core"]
    scores = np.zeros((len(roles), len(source_roles)), np.float32)
    for row, role in enumerate(roles):
        circumstance, name = _find_circumstance(role), split_label_name(role)
        spellings = name, _FRAMENET_NAMES.get(name)
        for column, source_role in enumerate(source_roles):
            if circumstance or source_role in _CIRCUMSTANCES.values():
                scores[row, column] = _SAME_NAME_BONUS * (1 if circumstance == source_role else -1)
                continue
            score = _NAME_WEIGHT * name_vectors[role] @ name_vectors[source_role]
            score += _SAME_NAME_BONUS * (split_label_name(source_role) in spellings)
            score -= _ORDER_PENALTY * column
            if role not in core_roles:
                score -= _ADJUNCT_PENALTY * (source_roles[source_role] == "Extra-Thematic")
            else:
                score += _CORE_BONUS * (source_roles[source_role] == "Core")
                if source_role in main_roles:
                    has_same_rank = core_roles.index(role) == main_roles.index(source_role)
                    score += _MAIN_ROLE_BONUS + _SAME_RANK_BONUS * has_same_rank
            scores[row, column] = score
    return scores
