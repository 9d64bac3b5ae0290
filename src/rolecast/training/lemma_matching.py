"""Find lemmas in raw text by dictionary lookup, without a parser."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from simplemma import lemmatize
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from rolecast.data.sentence import Annotation, Sentence, Span
from rolecast.text.language import is_english

_WORD_PATTERN = re.compile(r"[^\W_]+")
# The dictionary has one lemma per form: "singe" for "singing", and "buying" for "buying".
_ENGLISH_SUFFIX_PATTERN = re.compile(r"(?<=\w{3})ing$|(?<=\w{4})ed$")
_MAX_DETECTION_CHARACTERS = 20_000
# From py3langid's codes to simplemma's. Text that `is_english` rejected is never "en".
_DICTIONARY_CODES = {"en": "", "no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs"}


def detect_language(texts: Sequence[str]) -> str:
    """Identify the language of some texts.

    Args:
        texts: Texts in one language.

    Returns:
        A code such as "en" or "de", or "" if the language is unknown.
    """
    if is_english(texts):
        return "en"
    from py3langid import classify

    code = str(classify(" ".join(texts)[:_MAX_DETECTION_CHARACTERS])[0])
    return _DICTIONARY_CODES.get(code, code)


def lemmatize_text(text: str, language: str) -> list[str]:
    """Lemmatize each word of a text.

    Args:
        text: The text.
        language: Its language code. Without a dictionary, a form is its own lemma.

    Returns:
        One lowercase lemma per word.
    """
    return [_lemmatize_form(form, language) for form in _WORD_PATTERN.findall(text.lower())]


def get_target_lemma(sentence: Sentence, annotation: Annotation, language: str) -> str:
    """Get a target's lemma from the annotation, or else from the tree or the dictionary.

    Args:
        sentence: The annotated sentence.
        annotation: One of its annotations.
        language: The sentence's language code.

    Returns:
        The lowercase lemma.
    """
    if annotation.lemma:
        return annotation.lemma.lower()
    if graph := sentence.graph:
        return " ".join(
            lemma.lower()
            for (token_start, token_end), lemma in zip(graph.spans, graph.lemmas, strict=True)
            if any(start < token_end and token_start < end for start, end in annotation.target)
        )
    return " ".join(lemmatize_text(sentence.words(annotation.target), language))


class LemmaMatcher:
    """Finds the inflected forms of a list of lemmas.

    A multiword lemma matches a text that contains a form of each of its words. A language without
    a dictionary may be written without spaces, so there any substring matches.

    Args:
        lemmas: The lemmas to find.
        language: The language code of the texts.
    """

    def __init__(self, lemmas: Sequence[str], language: str) -> None:
        """Index the lemmas by their first word."""
        self.lemmas = list(lemmas)
        self.language = language
        self._lemma_words = [_WORD_PATTERN.findall(lemma.lower()) for lemma in lemmas]
        self._by_first_word: dict[str, list[int]] = defaultdict(list)
        for index, words in enumerate(self._lemma_words):
            if words:
                self._by_first_word[words[0]].append(index)
        # Outside English, a particle may be prefixed to its verb: kaufen auf, aufkaufen.
        self._by_prefixed_form = {
            words[1] + words[0]: index
            for index, words in enumerate(self._lemma_words)
            if len(words) == 2 and language != "en"
        }

    def find_lemma_indices(self, text: str) -> list[int]:
        """Find which lemmas occur in a text.

        Args:
            text: The text to search.

        Returns:
            Sorted indices into `lemmas`.
        """
        text = text.lower()
        if self.language in SUPPORTED_LANGUAGES:
            forms = _WORD_PATTERN.findall(text)
            present = {word for form in forms for word in _list_lemmas(form, self.language)}
        else:
            present = {word for words in self._lemma_words for word in words if word in text}
        indices = {
            index
            for first_word in present & self._by_first_word.keys()
            for index in self._by_first_word[first_word]
            if present.issuperset(self._lemma_words[index])
        }
        prefixed_forms = present & self._by_prefixed_form.keys()
        return sorted(indices.union(self._by_prefixed_form[form] for form in prefixed_forms))

    def find_targets(self, text: str) -> list[tuple[tuple[Span, ...], str]]:
        """Find each occurrence of the lemmas. Where matches overlap, the longer lemma wins.

        Args:
            text: The text to search.

        Returns:
            The spans and the lemma of each occurrence, in text order.
        """
        targets, used_spans = [], set[Span]()
        indices = self.find_lemma_indices(text)
        for index in sorted(indices, key=lambda index: -len(self._lemma_words[index])):
            words = self._lemma_words[index]
            first_word_spans, *later_word_spans = (self._find_spans(word, text) for word in words)
            for first_span in first_word_spans:
                spans = [first_span]
                for candidates in later_word_spans:
                    spans += [span for span in candidates if span[0] >= spans[-1][1]][:1]
                if len(spans) == len(words) and used_spans.isdisjoint(spans):
                    used_spans.update(spans)
                    targets.append((tuple(spans), self.lemmas[index]))
        return sorted(targets)

    def _find_spans(self, word: str, text: str) -> list[Span]:
        if self.language not in SUPPORTED_LANGUAGES:
            return [match.span() for match in re.finditer(re.escape(word), text, re.IGNORECASE)]
        return [
            match.span()
            for match in _WORD_PATTERN.finditer(text)
            if word in _list_lemmas(match[0].lower(), self.language)
        ]


def _lemmatize_form(form: str, language: str) -> str:
    return lemmatize(form, language).lower() if language in SUPPORTED_LANGUAGES else form


@lru_cache(maxsize=200_000)
def _list_lemmas(form: str, language: str) -> tuple[str, ...]:
    """List every lemma that a form may have."""
    lemmas = {form, _lemmatize_form(form, language)}
    if language == "en" and (stem := _ENGLISH_SUFFIX_PATTERN.sub("", form)) != form:
        lemmas |= {stem, f"{stem}e", stem.removesuffix(stem[-2])}
    return tuple(lemmas)
