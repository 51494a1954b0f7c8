"""Mirroring an artifact into another store. What may be private leaves only when the builder says so."""

import logging
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self, get_args

from veritok._artifacts.private_files import private_contents, removals, spells_what_it_removed
from veritok.errors import InputError, MissingObjectError
from veritok.storage import refs
from veritok.storage.checkpoints import CheckpointManifest, TrainingHistory, read_artifact
from veritok.storage.digests import short
from veritok.storage.gc import kept_entries, names_holding
from veritok.storage.graph import Link, reachable
from veritok.storage.journal import Journal
from veritok.storage.leases import shared_lease
from veritok.storage.manifests import CorpusManifest
from veritok.storage.omissions import Bulk, corpus_of, lacking_parts, set_omitted_parts
from veritok.storage.runs import RunRecord, read_runs, run_journal, signature_journal
from veritok.storage.store import Store, StoreLike
from veritok.storage.weights import keeps_weights, mark_weights

log = logging.getLogger(__name__)

_THREADS = 4


@dataclass(frozen=True)
class Copy:
    """The fields are the keys of `veritok copy --json`."""

    name: str
    digest: str
    store: str
    copied: int
    bytes: int
    present: int
    """Objects that the target had already."""
    omitted: tuple[Bulk, ...]
    raw_left: tuple[str, ...] = ()
    """The raw files that were to be left out, and that the target holds from before."""
    raw_held_by: tuple[str, ...] = ()
    """The target's names that keep those from `gc`. Remove each, run `gc`, and copy again."""
    before_takedown: tuple[str, ...] = ()
    """The name's earlier entries in the target, as `name@number`, that may hold what this one excludes or masks."""


@dataclass(frozen=True)
class _Contents:
    """A tokenizer, corpus or dataset as the source holds it."""

    links: list[Link]
    corpus: str | None
    lacking: set[Bulk]
    runs: list[RunRecord]

    @classmethod
    def read(cls, store: Store, digest: str) -> Self:
        links = list(reachable(store, digest))
        runs = [run for manifest in _manifests(links) for run in read_runs(store, manifest)]
        return cls(links, corpus_of(store, digest), lacking_parts(store, digest), runs)

    def objects(self, *parts: str) -> set[str]:
        return {link.digest for link in self.links if link.part in parts}

    @property
    def imported(self) -> set[str]:
        """The other files that its tokenizer came with. Their settings often name folders of the builder's."""
        return {file for run in self.runs for file in run.files.values()} - self.objects("tokenizer")


def copy(
    ref: str,
    target: StoreLike,
    store: StoreLike = None,
    *,
    name: str | None = None,
    include: Collection[Literal["raw"]] = (),
    without: Collection[Bulk] = (),
) -> Copy:
    """Mirror an artifact with its signatures and run records. Each object is checked, and a rerun sends only the rest.

    The raw files go unasked only if all are public, and nothing in them was excluded or masked. Otherwise this writes
    nothing and raises `InputError`, until `"raw"` is in `include` or in `without`.

    Args:
        ref: A name, a digest or a unique digest prefix in `store`.
        target: The folder or s3:// URL to copy to.
        store: The store to copy from, which may be a web server.
        name: The ref to move in the target. By default the name in `ref`, or else one made from the digest.
        include: `["raw"]` for a backup, which takes the raw files whatever they hold, and a tokenizer's original files.
        without: Parts to leave out: `"raw"` for the raw files, `"text"` for the corpus shards.
    """
    source, mirror = _open(store, target)
    _check_parts(include, without)
    digest = refs.find(source, ref)
    manifest = read_artifact(source, digest)
    name = refs.check_name(name or refs.name_asked(ref, digest) or f"{manifest.kind}-{short(digest)}")
    training = TrainingHistory(source, digest) if isinstance(manifest, CheckpointManifest) else None
    artifacts = [_Contents.read(source, each) for each in (training.datasets if training else [digest])]
    if not include:
        _refuse_to_leak(source, artifacts, ref, takes_raw="raw" not in without)
    weights = _stored_weights(source, training) if training else {}

    with shared_lease(mirror, f"copy of {name}", anonymous=True) as lease:
        sizes, omitted = list[int | None](), set[Bulk]()
        for artifact in artifacts:
            left_out = {*without, *artifact.lacking}
            sizes += _send_artifact(source, mirror, artifact, left_out, with_imported=bool(include))
            omitted |= _note_omissions(mirror, artifact, left_out)
        if training:
            sizes += _send_in_order(source, mirror, set().union(*weights.values()), list(training.checkpoints))
            for checkpoint in weights:
                mark_weights(mirror, checkpoint)
        lease.confirm()
        refs.set_ref(mirror, name, digest)

    sent = [size for size in sizes if size is not None]
    left = _raw_files_in(mirror, artifacts) if "raw" in without else ()
    counts = len(sent), sum(sent), len(sizes) - len(sent)
    leftovers = left, names_holding(mirror, left), _before_takedown(mirror, name, digest)
    return Copy(name, digest, str(mirror), *counts, tuple(sorted(omitted)), *leftovers)


def _open(store: StoreLike, target: StoreLike) -> tuple[Store, Store]:
    if not target:
        raise InputError("a copy needs a target: a folder or an s3:// URL")
    source, mirror = Store.open(store), Store.open(target)
    if source.backend.url == mirror.backend.url:
        raise InputError(f"{mirror} is the store to copy from: give another, or add a name with `veritok ref set`")
    return source, mirror


def _check_parts(include: Collection[str], without: Collection[str]) -> None:
    if unknown := set(without) - set(get_args(Bulk)):
        raise InputError(f'a copy can leave out "raw" and "text", not {min(unknown)!r}')
    if unknown := set(include) - {"raw"}:
        raise InputError(f'a copy can be told to include "raw", not {min(unknown)!r}')
    if include and "raw" in without:
        raise InputError("give --with raw or --without raw, not both")


def _refuse_to_leak(source: Store, artifacts: list[_Contents], ref: str, takes_raw: bool) -> None:
    """A source that lacks the raw files is a copy itself: its builder has made the choice."""
    contents, is_too_old = list[str](), False
    for artifact in artifacts:
        if artifact.corpus and "raw" not in artifact.lacking:
            corpus = source.get_record(artifact.corpus, CorpusManifest)
            contents += private_contents(corpus, {digest for run in artifact.runs for digest in run.public_inputs})
            is_too_old |= spells_what_it_removed(corpus)
    found = f"nothing was copied, as the raw files of {ref} hold {'; '.join(dict.fromkeys(contents))}"
    backup = "For a backup that stays private, add --with raw"
    if is_too_old:
        raise InputError(
            f"{found}. Leaving them out is not enough: before edition 3, the ledger and the titles spell some of what "
            f"was excluded or masked. {backup}. To publish, build again with --edition 3, and copy that --without raw"
        )
    if contents and takes_raw:
        raise InputError(f"{found}. {backup}. To publish, add --without raw")


def _stored_weights(source: Store, training: TrainingHistory) -> dict[str, set[str]]:
    """The files of a checkpoint and of its parent, for each whose files the store keeps."""
    weights = {}
    for digest, manifest in training.checkpoints.items():
        if digest in (training.digest, training.manifest.parent) and keeps_weights(source, digest, manifest):
            weights[digest] = {file.digest for file in manifest.files.values()}
            if not source.has_all(weights[digest]):
                raise MissingObjectError(
                    f"nothing was copied, as {source} has lost stored files of the checkpoint {digest}: "
                    f"`veritok verify {digest}` names them"
                )
    return weights


def _manifests(links: list[Link]) -> list[str]:
    """Each after all that it names."""
    return list(dict.fromkeys(link.digest for link in reversed(links) if link.part == "manifest"))


def _send_artifact(
    source: Store, mirror: Store, artifact: _Contents, left_out: set[Bulk], with_imported: bool
) -> list[int | None]:
    objects = {link.digest for link in artifact.links if link.part not in left_out}
    if with_imported:
        objects.update(filter(source.has, artifact.imported))  # a run record outlives files that `gc` once freed
    return _send_in_order(source, mirror, objects, _manifests(artifact.links))


def _send_in_order(source: Store, mirror: Store, objects: set[str], manifests: list[str]) -> list[int | None]:
    """As in a build: objects, then each manifest after all that it names. The ref comes last."""
    sizes = _send_all(source, mirror, sorted(objects.difference(manifests)))
    sizes += [_send(source, mirror, manifest) for manifest in manifests]
    for manifest in manifests:
        _append_new(run_journal(mirror, manifest), _published_runs(source, manifest), _published_runs(mirror, manifest))
        signatures = signature_journal(mirror, manifest)
        _append_new(signatures, signature_journal(source, manifest), signatures)
    return sizes


def _send_all(source: Store, mirror: Store, digests: list[str]) -> list[int | None]:
    sizes = []
    with ThreadPoolExecutor(_THREADS) as pool:
        for size in pool.map(partial(_send, source, mirror), digests):
            sizes.append(size)
            if len(sizes) % 100 == 0:
                log.info("copied %d of %d objects", len(sizes), len(digests))
    return sizes


def _send(source: Store, mirror: Store, digest: str) -> int | None:
    """The bytes that were sent, or None if the mirror had the object."""
    if mirror.has(digest):
        return None
    size = 0

    def counted() -> Iterable[bytes]:
        nonlocal size
        for block in source.stream(digest):
            size += len(block)
            yield block

    mirror.put_stream(digest, counted())
    return size


def _published_runs(store: Store, manifest: str) -> Iterator[bytes]:
    yield from (run.published().canonical() for run in read_runs(store, manifest))


def _append_new(journal: Journal, entries: Iterable[bytes], present: Iterable[bytes]) -> None:
    if wanted := dict.fromkeys(entries):
        known = set(present)
        for entry in wanted:
            if entry not in known:
                journal.append(entry)


def _note_omissions(mirror: Store, artifact: _Contents, left_out: set[Bulk]) -> set[Bulk]:
    """A part that the mirror has from an earlier copy is not noted, so that its loss would still be a failure."""
    omitted = {part for part in left_out if not mirror.has_all(artifact.objects(part))}
    if artifact.corpus:
        set_omitted_parts(mirror, artifact.corpus, omitted)
    return omitted


def _raw_files_in(mirror: Store, artifacts: list[_Contents]) -> tuple[str, ...]:
    """An empty file is also the chunk list of one, which every copy has."""
    files = (file for each in artifacts for file in each.objects("raw") | each.imported)
    return tuple(sorted(digest for digest, size in mirror.sizes(files).items() if size))


def _before_takedown(mirror: Store, name: str, digest: str) -> tuple[str, ...]:
    if not (now := _removed(mirror, digest)):
        return ()
    earlier = ((entry, _removed(mirror, str(entry.target))) for entry in kept_entries(mirror, name))
    return tuple(f"{name}@{entry.number}" for entry, then in earlier if then is not None and not now <= then)


def _removed(store: Store, digest: str) -> set[str] | None:
    """None for an artifact that has no corpus of its own."""
    if isinstance(read_artifact(store, digest), CheckpointManifest) or not (corpus := corpus_of(store, digest)):
        return None
    return removals(store, store.get_record(corpus, CorpusManifest))
