"""A trial reads the first records of a file, and stores only the prefix that they needed."""

from collections.abc import Iterable
from dataclasses import dataclass
from io import SEEK_END
from itertools import islice

from veritok._formats.base import FileSlice, ReadOptions
from veritok._formats.faults import naming
from veritok._formats.sniffing import WHOLE_FILE
from veritok._formats.streams import BLOCK_BYTES, SeekableStream, blocks_of
from veritok.configs.recipe import Recipe, SourceSettings
from veritok.storage.digests import digest_of
from veritok.storage.manifests import SourceFile
from veritok.storage.raw import put_raw, rechunk
from veritok.storage.store import Store
from veritok.tasks.extract.views import UnpackJob, file_type_of, unpack, unpack_file, view_of


@dataclass(frozen=True)
class Prefix:
    """The start of a file as it was stored, and how many records it gives."""

    file: SourceFile
    records: int
    is_new: bool


def read_prefix(
    store: Store, blocks: Iterable[bytes], name: str, source: SourceSettings, recipe: Recipe, limit: int
) -> Prefix:
    """Store as much of a file as its first `limit` records need: all of it, for Parquet, zip and one document."""
    with SeekableStream(rechunk(blocks, BLOCK_BYTES)) as incoming, naming(name):
        file_type = file_type_of(incoming, name, source, recipe)
        not_stored_yet = SourceFile(digest=digest_of(b""), size=0, chunks=digest_of(b""), limit=limit)
        view, unpacked = view_of(not_stored_yet, file_type, source), None
        if view.is_unpacked:
            unpacked = unpack_file(store, incoming, view, lambda: incoming.taken)
            records = unpacked.records
        else:
            incoming.seek(0, SEEK_END)
            whole = FileSlice(incoming, (), WHOLE_FILE, limit=limit)
            records = (
                1
                if file_type.is_one_record
                else file_type.reader(ReadOptions(source="-"), file_type).count(whole).records
            )
        raw, is_new = put_raw(store, lambda: islice(blocks_of(incoming), -(-incoming.taken // BLOCK_BYTES)))
    file = SourceFile(**raw.model_dump(), limit=limit)
    if unpacked:  # finding the prefix decoded it, so the build need not do that again
        unpack.remember(store, UnpackJob(view=view_of(file, file_type, source)), unpacked)
    return Prefix(file, records, is_new)
