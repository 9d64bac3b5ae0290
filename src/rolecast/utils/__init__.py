"""Helpers that know nothing of semantic roles: files, downloads, workers, arrays and logging."""
