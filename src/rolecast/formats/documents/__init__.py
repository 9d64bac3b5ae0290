"""Readers that extract the text of documents with a library, and split it into sentences."""
