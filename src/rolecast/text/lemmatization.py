"""Inversion of spaCy's lemmatizers: from a lemma to the word forms that may have it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spacy.language import Language

    from rolecast.syntax.parser import Parser

Inflector = Callable[[str], set[str]]


def build_inflector(parser: "Parser") -> Inflector | None:
    """Invert the lemmatizer of a parser's pipeline.

    Args:
        parser: The parser.

    Returns:
        A function from a lemma to its possible lowercase forms, or None if a search by word form
        would miss occurrences with this tokenizer or lemmatizer.
    """
    from spacy.pipeline import EditTreeLemmatizer, Lemmatizer
    from spacy.tokenizer import Tokenizer

    if not isinstance(parser.nlp.tokenizer, Tokenizer):  # words may not be separated by spaces
        return None
    for _, component in parser.nlp.pipeline:
        if isinstance(component, EditTreeLemmatizer):
            return _invert_edit_trees(component)
        # French, Spanish and some other languages override how the rules are applied.
        uses_base_rules = getattr(type(component), "rule_lemmatize", 0) is Lemmatizer.rule_lemmatize
        if uses_base_rules and isinstance(component, Lemmatizer) and component.mode == "rule":
            return _invert_rules(component, parser.nlp)
    return None


def _invert_rules(lemmatizer: Any, nlp: "Language") -> Inflector:
    tables = lemmatizer.lookups
    rules = {tuple(rule) for group in tables.get_table("lemma_rules").values() for rule in group}
    irregular_forms: dict[str, set[str]] = {}
    for exceptions in tables.get_table("lemma_exc", {}).values():
        for form, lemmas in exceptions.items():
            for lemma in lemmas:
                irregular_forms.setdefault(lemma, set()).add(form)
    if "attribute_ruler" in nlp.pipe_names:
        ruler: Any = nlp.get_pipe("attribute_ruler")
        for rule in ruler.patterns:
            for pattern in rule["patterns"] if "LEMMA" in rule["attrs"] else ():
                form = pattern[rule["index"]].get("LOWER", {})
                forms = [form] if isinstance(form, str) else form.get("IN", [])
                irregular_forms.setdefault(rule["attrs"]["LEMMA"], set()).update(forms)

    def inflect(lemma: str) -> set[str]:
        regular_forms = {
            lemma.removesuffix(lemma_suffix) + form_suffix
            for form_suffix, lemma_suffix in rules
            if lemma.endswith(lemma_suffix)
        }
        return {lemma} | regular_forms | irregular_forms.get(lemma, set())

    return inflect


def _invert_edit_trees(lemmatizer: Any) -> Inflector:
    """Invert edit trees, each of which keeps an infix and rewrites the prefix and the suffix."""
    trees = [lemmatizer.trees[tree_id] for tree_id in range(len(lemmatizer.trees))]
    strings = lemmatizer.vocab.strings

    def compute_length_change(tree_id: int) -> int:
        if tree_id >= len(trees):  # spaCy's ID for an absent subtree
            return 0
        tree = trees[tree_id]
        if "orig" in tree:
            return len(strings[tree["subst"]]) - len(strings[tree["orig"]])
        return compute_length_change(tree["prefix_tree"]) + compute_length_change(
            tree["suffix_tree"]
        )

    def apply_inverse(tree_id: int, lemma: str) -> str | None:
        if tree_id >= len(trees):
            return lemma
        tree = trees[tree_id]
        if "orig" in tree:
            return str(strings[tree["orig"]]) if strings[tree["subst"]].lower() == lemma else None
        start = tree["prefix_len"] + compute_length_change(tree["prefix_tree"])
        end = len(lemma) - tree["suffix_len"] - compute_length_change(tree["suffix_tree"])
        if start >= end:
            return None
        prefix = apply_inverse(tree["prefix_tree"], lemma[:start])
        suffix = apply_inverse(tree["suffix_tree"], lemma[end:])
        return None if prefix is None or suffix is None else prefix + lemma[start:end] + suffix

    def inflect(lemma: str) -> set[str]:
        forms = (apply_inverse(tree_id, lemma) for tree_id in lemmatizer.labels)
        return {lemma} | {form.lower() for form in forms if form}

    return inflect
