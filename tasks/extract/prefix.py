"""A trial reads the first records of a file, and stores only the prefix that they needed."""

from collections.abc import Iterable
from concurrent.futures import Future
from io import SEEK_END
from itertools import islice

from veritok._formats.base import FileSlice
from veritok._formats.faults import naming
from veritok._formats.sniffing import WHOLE_FILE, sniff
from veritok._formats.streams import BLOCK_BYTES, SeekableStream, blocks_of
from veritok.configs.recipe import Recipe
from veritok.storage.digests import digest_of
from veritok.storage.manifests import SourceFile
from veritok.storage.raw import put_raw, rechunk
from veritok.storage.store import Store
from veritok.tasks.download import Origin, open_stream
from veritok.tasks.download.stage import Download, Downloaded, LocatedSource
from veritok.tasks.extract.files import InputFile
from veritok.tasks.extract.jobs import SourceJobs
from veritok.tasks.extract.steps import Inspection, Inspections, inspect_files


def read_prefixes(store: Store, recipe: Recipe, source: LocatedSource) -> list[Future[Downloaded]]:
    """What takes the place of a source's downloads. They go one by one: each needs what those before it left."""
    jobs, wanted, arrivals = SourceJobs(recipe, source), source.settings.limit or 0, []
    for origin in source.origins:
        with open_stream(store, origin) as blocks:
            download, records = _read_prefix(store, blocks, origin, jobs, wanted)
        arrivals.append(arrival := Future[Downloaded]())
        arrival.set_result(Downloaded(files=(download,)))
        if not (wanted := wanted - records):
            break
    return arrivals


def _read_prefix(
    store: Store, blocks: Iterable[bytes], origin: Origin, jobs: SourceJobs, limit: int
) -> tuple[Download, int]:
    """Store as much of a file as its first `limit` records need: all of it, for Parquet, zip and one document."""
    with SeekableStream(rechunk(blocks, BLOCK_BYTES)) as incoming, naming(origin.name):
        file_type = sniff(incoming, origin.name, jobs.cut_options.sniff)
        not_stored_yet = SourceFile(digest=digest_of(b""), size=0, chunks=digest_of(b""), limit=limit)
        file, unpacked = InputFile.of(not_stored_yet, file_type, jobs.cut_options), None
        if file.is_unpacked:
            unpacked = file.unpack(store, incoming)
            records = unpacked.records
        else:
            incoming.seek(0, SEEK_END)
            whole, reader = FileSlice(incoming, (), WHOLE_FILE, limit=limit), file_type.reader
            records = 1 if file.is_one_record else reader(jobs.cut_options.fields, file_type).count(whole).records
        raw, is_new = put_raw(store, lambda: islice(blocks_of(incoming), -(-incoming.taken // BLOCK_BYTES)))
    download = Download.of(origin, SourceFile(**dict(raw), limit=limit), is_new)
    if unpacked:  # finding the prefix decoded it, so the build need not do that again
        found = Inspections(files=(Inspection(file_type=file_type, unpacked=unpacked),))
        inspect_files.remember(store, jobs.inspect_job([download]), found)
    return download, records
