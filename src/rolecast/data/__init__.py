"""The data model that all packages share: sentences, annotations and frame inventories."""
