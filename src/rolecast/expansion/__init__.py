"""New annotations from seeds and a corpus, each linked to its nearest seed."""
