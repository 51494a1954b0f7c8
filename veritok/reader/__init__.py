"""Streaming a dataset's checked shards into a training loop."""

from veritok.reader.dataset import Dataset, Document, open_dataset
from veritok.reader.sequences import Packed, Sequences

__all__ = ["Dataset", "Document", "Packed", "Sequences", "open_dataset"]
