"""A trainer without a model, in a store of its own."""

from functools import reduce
from itertools import islice

import veritok
from tests.support import run, write
from veritok._checkpoints.receipt import extended
from veritok._reader.sequences import hashed_form

LENGTH = 48


def receipt_of(sequences, steps):
    receipt = veritok.Receipt(sequences)
    for ids in islice(sequences, steps):
        receipt.add(ids)
    return receipt.record()


def forged_receipt(sequences, steps, edit):
    """The record of a loop that was given what `edit` makes of the list of sequences. No `Receipt` would take them."""
    record, rows = veritok.Receipt(sequences).record(), edit(list(islice(sequences, steps)))
    state = reduce(extended, map(hashed_form, rows), bytes.fromhex(record["hash"]))
    return record | {"position": record["position"] + len(rows), "hash": state.hex()}


class Trainer:
    def __init__(self, stories, folder):
        self.stories, self.store, self.folder = stories, stories.store, folder
        self.dataset = veritok.open_dataset("stories", self.store)
        write(folder / "model.bin", b"weights")
        write(folder / "optimizer" / "state.bin", b"moments")

    def sequences(self, rank=0, world_size=1, **options):
        return self.dataset.sequences(LENGTH, **{"seed": 0, "rank": rank, "world_size": world_size, **options})

    def receipts(self, steps, world_size=1, **options):
        return [receipt_of(self.sequences(rank, world_size, **options), steps) for rank in range(world_size)]

    def resumed(self, record, steps, world_size):
        ranks = (self.dataset.resume(record, rank=rank, world_size=world_size) for rank in range(world_size))
        return [receipt_of(sequences, steps) for sequences in ranks]

    def grown(self, records, steps):
        """Each rank goes on from its own record."""
        return [receipt_of(self.dataset.resume(record, rank=record["rank"]), steps) for record in records]

    def seal(self, receipts, **options):
        return veritok.seal(self.folder, receipts, **{"name": "tiny", "store": self.store, **options})

    def run(self, *words):
        return run(*words, "--store", self.store)
