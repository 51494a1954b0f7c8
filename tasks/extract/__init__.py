"""Extraction: from a range of a source file to its records, each a document or a reason why it is none."""
