"""A tiny random encoder, seeds within its vocabulary, and helpers for encoder tests."""

from dataclasses import replace
from functools import cache
from itertools import product
from tempfile import TemporaryDirectory

import rolecast

WORDS = "mia sam ann the keys a book old map gave up to baked said met and took from his hat , ."
PATTERNS = {
    "plain": "[{name}]Agent [gave]*Giving [{thing}]Theme [to sam]Recipient",
    "discontinuous target": "[{name}]Agent [gave]*Quitting [{thing}]Theme [up]*Quitting",
    "role on the target": "[{name}]Agent [[baked]*Cooking]Method",
    "discontinuous role": "[{thing}]Message , [{name}]Agent [said]*Saying , [to ann]Message",
    "several fillers": "[{name}]Party [met]*Meeting [the old sam]Party#2",
    "nested role": "[{name}]Agent [took]*Taking [[his]Owner hat]Theme",
}


def build_seeds(pattern):
    fillers = product(["mia", "sam", "ann"], ["the keys", "a book", "the old map"])
    lines = [PATTERNS[pattern].format(name=name, thing=thing) for name, thing in fillers]
    return list(rolecast.read(lines))


SEEDS = [sentence for pattern in PATTERNS for sentence in build_seeds(pattern)]


def write_encoder(directory, model_type="bert", width=32, **settings):
    """Save a one-layer encoder with random weights, and return its directory."""
    import torch
    import transformers

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split()]
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(vocabulary),
        pad_token_id=0,
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        **settings,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    token_ids = {word: index for index, word in enumerate(vocabulary)}
    transformers.BertTokenizer(vocab=token_ids).save_pretrained(directory)
    return str(directory)


def train_tiny_model(seeds, output=None, **options):
    """Train from scratch on a tiny encoder, whose directory is then deleted."""
    with TemporaryDirectory() as directory:
        return rolecast.train(seeds, output, encoder=write_encoder(directory), **options)


@cache
def get_tiny_model():
    return train_tiny_model(SEEDS, steps=90)


def replace_annotations(sentences, **fields):
    return [
        replace(
            sentence,
            annotations=[replace(annotation, **fields) for annotation in sentence.annotations],
        )
        for sentence in sentences
    ]


def extract_labels(sentences):
    """Return the frame, target and sorted roles of each annotation of each sentence."""
    return [
        [
            (
                annotation.frame,
                annotation.target,
                sorted((role.name, role.spans) for role in annotation.roles),
            )
            for annotation in sentence.annotations
        ]
        for sentence in sentences
    ]


def predict_events(model, text):
    """Label `text`, and map each target's words to its frame and its fillers by role."""
    (sentence,) = model.label([rolecast.Sentence(text)])
    return {
        sentence.words(annotation.target): (
            annotation.frame,
            {role.name: sentence.words(role.spans) for role in annotation.roles},
        )
        for annotation in sentence.annotations
    }


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}
