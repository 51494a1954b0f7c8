"""A trial reads the first records of a file, and stores only the prefix that they needed."""

from collections.abc import Iterable, Iterator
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
from veritok.tasks.download import open_stream
from veritok.tasks.download.placing import TransferJob, Transfers, unless_out_of_reach
from veritok.tasks.download.stage import Download, Downloaded, LocatedSource
from veritok.tasks.extract.files import CutOptions, InputFile
from veritok.tasks.extract.jobs import SourceJobs
from veritok.tasks.extract.steps import Inspection, Inspections, inspect_files
from veritok.tasks.step import step


class PrefixJob(TransferJob):
    """One file, and how many records are wanted of it."""

    options: CutOptions
    limit: int


class Prefix(Downloaded):
    """The stored prefix, and how many records it has."""

    records: int = 0
    unpacked: Inspection | None = None
    """What finding the prefix showed, if it had to be decoded."""


def read_prefixes(transfers: Transfers, recipe: Recipe, source: LocatedSource) -> list[Future[Downloaded]]:
    """What takes the place of a source's downloads. They go one by one: each needs what those before it left."""
    jobs, wanted, arrivals = SourceJobs(recipe, source), source.settings.limit or 0, []
    for origin in source.origins:
        job = PrefixJob(origins=(origin,), options=jobs.cut_options, limit=wanted, label=origin.name)
        prefix = transfers.scheduler.result(transfers.start(download_prefix, job))
        if prefix.unpacked:  # the build need not decode it again
            found = Inspections(files=(prefix.unpacked,))
            inspect_files.remember(transfers.scheduler.store, jobs.inspect_job(prefix.files), found)
        arrivals.append(arrival := Future[Downloaded]())
        arrival.set_result(prefix)
        if not (wanted := wanted - prefix.records):
            break
    return arrivals


@step("download", retries=0, is_cached=False)
def download_prefix(store: Store, job: PrefixJob) -> Prefix:
    """Store as much of a file as its first `limit` records need: all of it, for Parquet, zip and one document."""
    return unless_out_of_reach(job, lambda: _read_prefix(store, job)) or Prefix()


def _read_prefix(store: Store, job: PrefixJob) -> Prefix:
    [origin], options, limit = job.origins, job.options, job.limit
    with (
        open_stream(store, origin) as blocks,
        SeekableStream(rechunk(_reported(blocks, job), BLOCK_BYTES)) as incoming,
        naming(origin.name),
    ):
        file_type = sniff(incoming, origin.name, options.sniff)
        not_stored_yet = SourceFile(digest=digest_of(b""), size=0, chunks=digest_of(b""), limit=limit)
        file, unpacked = InputFile.of(not_stored_yet, file_type, options), None
        if file.is_unpacked:
            unpacked = file.unpack(store, incoming)
            records = unpacked.records
        else:
            incoming.seek(0, SEEK_END)
            whole, reader = FileSlice(incoming, (), WHOLE_FILE, limit=limit), file_type.reader
            records = 1 if file.is_one_record else reader(options.fields, file_type).count(whole).records
        raw, is_new = put_raw(store, lambda: islice(blocks_of(incoming), -(-incoming.taken // BLOCK_BYTES)))
    download = Download.of(origin, SourceFile(**dict(raw), limit=limit), is_new)
    found = unpacked and Inspection(file_type=file_type, unpacked=unpacked)
    return Prefix(files=(download,), size=0, records=records, unpacked=found)


def _reported(blocks: Iterable[bytes], job: PrefixJob) -> Iterator[bytes]:
    """How much will be needed isn't known, so a progress bar counts none of it. But the build can stop it here."""
    for block in blocks:
        job.advance(0)
        yield block
