"""Identification of English text."""

import pytest

from rolecast.text.language import is_english

ENGLISH_SAMPLES = [
    ["Mia gave Tom a book."],
    ["Fry onions.", "Whisk eggs, add sugar."],
    ["Vortex briefly.", "Centrifuge 5 min at 4 °C.", "Resuspend pellet in 50 µl buffer."],
    ["Lithium - induced nephropathy .", "Pt denies chest pain."],
    ["Senate Passes Budget", "QUAKE KILLS 12 IN PERU"],
    ["Zoë sold the café 🙂 to Åsa."],
    ["12:30"],
    [],
]
FOREIGN_SAMPLES = [
    ["她卖了车。"],
    ["Кошка спит."],
    ["Meine Schwester backt einen Kuchen."],
    ["Anna kauft Brot.", "Er starb."],
    ["Ana vende pan.", "El perro come carne."],
    ["Jan koopt brood.", "Hij is dood."],
    [f"Tom isst {count} Fische." for count in range(2, 300)],
    ["Er liest gerade den Roman The Road.", "Sie schreibt einen Brief."],
    ["The baker sold all of the bread before noon that day.", "她卖了车。"],
]


@pytest.mark.parametrize("texts", ENGLISH_SAMPLES + FOREIGN_SAMPLES)
def test_is_english_classifies_short_texts(texts):
    assert is_english(iter(texts)) == (texts in ENGLISH_SAMPLES)
