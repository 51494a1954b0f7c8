"""Streaming a dataset's checked shards into a training loop."""

from veritok._reader.dataset import Dataset, Document, open_dataset
from veritok._reader.epoch import Packed
from veritok._reader.sequences import Sequences

__all__ = ["Dataset", "Document", "Packed", "Sequences", "open_dataset"]
