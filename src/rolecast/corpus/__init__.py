"""Sharded corpora: storage, resumable parsing, and retrieval of sentences by lemma."""
