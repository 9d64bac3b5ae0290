"""CSV, TSV and xlsx tables: seeds, raw text, frame inventories and events."""
