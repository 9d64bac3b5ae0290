"""Lexical resources: which words evoke which frames, word vectors and WordNet."""
