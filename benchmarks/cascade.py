"""Measure how many annotations the cascade keeps, and how much text it encodes.

    python benchmarks/cascade.py TEXT MODEL... [--sentences N]

Each MODEL is a directory that `rolecast train` wrote. An annotation counts as kept if it is
identical with and without the cascade.
"""

import argparse
from unittest.mock import patch

from measuring import sample_passages

import rolecast
from rolecast.labelers.encoder.cascade import Cascade
from rolecast.labelers.encoder.windows import split_windows


def main():
    """Print a line for each model, with the targets that it lost."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--sentences", type=int, default=5000)
    options = parser.parse_args()
    sentences = sample_passages(options.text, options.sentences)
    splits = [split for sentence in sentences for split in split_windows(sentence.text)]
    windows, centers = zip(*splits, strict=True)
    for name in options.models:
        labeler = rolecast.load(name).labeler
        is_selected = Cascade(labeler.base, labeler.frame_model).select_windows(windows, centers)
        predictions = labeler.predict(sentences, None)
        with patch.object(Cascade, "select_windows", lambda _, batch, centers: [True] * len(batch)):
            references = labeler.predict(sentences, None)
        lost = [
            reference.words(annotation.target)
            for reference, prediction in zip(references, predictions, strict=True)
            for annotation in reference.annotations
            if annotation not in prediction.annotations
        ]
        total = sum(len(reference.annotations) for reference in references)
        print(
            f"{name}: encodes {sum(is_selected) / len(windows):.1%} of the sentences, "
            f"keeps {total - len(lost)} of {total} annotations. Lost: {', '.join(lost) or 'none'}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
