"""Processing of raw text: sentence segmentation, language identification and inflection."""
