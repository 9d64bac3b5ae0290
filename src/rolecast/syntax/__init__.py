"""Dependency parsing, graph representations, and mapping between character spans and nodes."""
