"""Mirroring an artifact into another store. What may be private leaves only when the builder says so."""

import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, Self, get_args

from veritok._curation.exclusions import hashes_in
from veritok._util.models import one_or_many
from veritok._util.text import plural
from veritok._util.threads import map_ahead
from veritok.configs.editions import HIDDEN_TAKEDOWNS, WHOLE_MASKS
from veritok.configs.loading import SHIPPED
from veritok.errors import InputError, MissingObjectError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact, manifests_of
from veritok.storage.digests import digest_of, short
from veritok.storage.gc import kept_entries, names_holding
from veritok.storage.holdings import Bulk, keeps_weights, lacking_parts, mark_weights, set_omitted_parts
from veritok.storage.journal import Journal
from veritok.storage.leases import shared_lease
from veritok.storage.manifests import Category, CorpusManifest, RawFile, StoredObject
from veritok.storage.packs import find_packed, object_of
from veritok.storage.refs import Ref, unpack
from veritok.storage.runs import RunRecord, read_runs, run_journal, signature_journal
from veritok.storage.store import Store, StoreLike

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
class _Held:
    """One artifact of the lineage, as the source holds it."""

    artifact: Artifact
    objects: list[StoredObject]
    lacking: set[Category]
    """What the source has left out on purpose."""
    runs: list[RunRecord]

    @classmethod
    def read(cls, artifact: Artifact, objects: list[StoredObject]) -> Self:
        lacking = set[Category](lacking_parts(artifact) if artifact.kind == "corpus" else ())
        if weights := {one.digest for one in objects if one.category == "weights"}:
            if not keeps_weights(artifact):
                lacking.add("weights")
            elif not artifact.store.has_all(weights):
                raise MissingObjectError(
                    f"nothing was copied, as {artifact.store} has lost stored files of the checkpoint "
                    f"{artifact.digest}: `veritok verify {artifact.digest}` names them"
                )
        return cls(artifact, objects, lacking, read_runs(artifact.store, artifact.digest))

    def digests(self, category: Category) -> list[str]:
        return [one.digest for one in self.objects if one.category == category]


def copy(
    ref: Ref,
    target: StoreLike,
    store: StoreLike = None,
    *,
    name: str | None = None,
    include: Collection[Literal["raw"]] = (),
    without: Collection[Bulk] = (),
) -> Copy:
    """Copy an artifact with its signatures and run records. Each object is checked, and a rerun sends only the rest.

    The raw files go unasked only if all are public, and nothing in them was excluded or masked. Otherwise this writes
    nothing and raises `InputError`, until `"raw"` is in `include` or in `without`.

    Nothing in the target is deleted. If it may still have what this version leaves out, that is logged as a warning,
    and the result's `before_takedown` and `raw_held_by` list the entries and names there that `gc` must let go.

    Args:
        ref: A name, a digest or a unique digest prefix in `store`.
        target: The folder or s3:// URL to copy to.
        store: The store to copy from, which may be a web server.
        name: The ref to move in the target. By default the name in `ref`, or else one made from the digest.
        include: `["raw"]` for a backup, which takes the raw files whatever they hold, and a tokenizer's original files.
        without: Parts to leave out: `"raw"` for the raw files, `"text"` for the corpus shards.
    """
    asked, store = unpack(ref, store)
    source, mirror = _open(store, target)
    include, without = one_or_many(include), one_or_many(without)
    _check_parts(include, without)
    digest = refs.find(source, asked)
    artifact = Artifact.read(source, digest)
    name = refs.check_name(name or refs.name_asked(ref, digest) or f"{artifact.kind}-{short(digest)}")
    ancestors = artifact.held_ancestors()
    taken = [artifact] if "raw" in without else [*ancestors, artifact]  # a parent is its child's raw data
    lineage = [_Held.read(*each) for one in taken for each in one.contents()]
    if not include:
        _refuse_to_leak(lineage, ancestors, asked, takes_raw="raw" not in without)
    objects = {one.digest for held in lineage for one in held.objects if one.category not in {*without, *held.lacking}}
    imported = _imported_files(lineage)
    if include:
        objects.update(filter(source.has, imported))  # a run record outlives files that `gc` once freed

    with shared_lease(mirror, f"copy of {name}", anonymous=True) as lease:
        sizes = _send_in_order(source, mirror, objects, _digests(lineage, "manifest"))
        omitted = {part for held in lineage for part in _send_notes(held, mirror, without)}
        lease.confirm()
        refs.set_ref(mirror, name, digest)

    sent = [size for size in sizes if size is not None]
    left = _present(mirror, [*_holders_of_raw(lineage, mirror), *imported]) if "raw" in without else ()
    counts = len(sent), sum(sent), len(sizes) - len(sent)
    leftovers = left, names_holding(mirror, left), _before_takedown(mirror, name, artifact)
    done = Copy(name, digest, str(mirror), *counts, tuple(sorted(omitted)), *leftovers)
    if done.before_takedown or done.raw_left:
        held = ", ".join(done.before_takedown or done.raw_held_by or ["an earlier copy"])
        log.warning(f"a copy deletes nothing, so in {mirror}, {held} may still have what this one leaves out")
    return done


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


def _digests(lineage: list[_Held], category: Category) -> list[str]:
    return list(dict.fromkeys(digest for held in lineage for digest in held.digests(category)))


def _holders_of_raw(lineage: list[_Held], mirror: Store) -> list[str]:
    """The objects in which the mirror may have the raw files. An earlier copy may have packed them in another way."""
    corpora = manifests_of((held.artifact for held in lineage), CorpusManifest).values()
    files = {file.digest for corpus in corpora for _, file in corpus.raw_files()}
    return [*_digests(lineage, "raw"), *files, *map(object_of, find_packed(mirror, files))]


def _imported_files(lineage: list[_Held]) -> set[str]:
    """The other files that a tokenizer came with. Their settings often name folders of the builder's."""
    files = {file for held in lineage for run in held.runs for file in run.files.values()}
    return files.difference(_digests(lineage, "tokenizer"))


def _refuse_to_leak(lineage: list[_Held], ancestors: list[Artifact], ref: str, takes_raw: bool) -> None:
    """What isn't known to be public is private. A source that lacks the raw files is a copy: its builder has chosen."""
    public = {digest for held in lineage for run in held.runs for digest in run.public_inputs}
    corpora = manifests_of((held.artifact for held in lineage if "raw" not in held.lacking), CorpusManifest)
    contents = list[str]()
    for digest, corpus in corpora.items():  # parents come first, and the text of a public one is public
        contents += (own := list(_private_contents(corpus, public)))
        public |= set() if own else {digest}
    found = f"nothing was copied, as the raw files of {ref} hold {'; '.join(dict.fromkeys(contents))}"
    backup = "For a backup that stays private, add --with raw"
    if any(map(_spells_what_it_removed, corpora.values())):
        raise InputError(
            f"{found}. Leaving them out is not enough: before edition 3, the ledger and the titles spell some of what "
            f"was excluded or masked. {backup}. To publish, build again with --edition 3, and copy that --without raw"
        )
    for digest, parent in manifests_of(ancestors, CorpusManifest).items():
        if _has_unmasked_labels(parent):
            raise InputError(
                f"nothing was copied, as {ref} has titles and URLs from the corpus {digest}, whose edition didn't mask "
                f"addresses in them. {backup}. To publish, build that parent again with --edition 3, and derive again"
            )
    if contents and takes_raw:
        raise InputError(f"{found}. {backup}. To publish, add --without raw")


def _send_in_order(source: Store, mirror: Store, objects: set[str], manifests: list[str]) -> list[int | None]:
    """As in a build: objects, then each manifest after all that it names. The ref comes last."""
    sizes, others = list[int | None](), sorted(objects.difference(manifests))
    for size in map_ahead(partial(_send, source, mirror), others, _THREADS):
        sizes.append(size)
        if len(sizes) % 100 == 0:
            log.info("copied %d of %d objects", len(sizes), len(others))
    return sizes + [_send(source, mirror, manifest) for manifest in manifests]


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


def _send_notes(held: _Held, mirror: Store, without: Collection[Bulk]) -> set[Bulk]:
    """Write what a store keeps beside an artifact, and return the parts that the mirror then lacks.

    A part that the mirror has from an earlier copy is not noted, so that its loss would still be a failure.
    """
    source, digest = held.artifact.store, held.artifact.digest
    _append_new(run_journal(mirror, digest), _published_runs(source, digest), _published_runs(mirror, digest))
    signatures = signature_journal(mirror, digest)
    _append_new(signatures, signature_journal(source, digest), signatures)
    if held.digests("weights") and "weights" not in held.lacking:
        mark_weights(mirror, digest)
    left_out: Iterable[Bulk] = (part for part in get_args(Bulk) if part in {*without, *held.lacking})
    omitted = {part for part in left_out if not mirror.has_all(held.digests(part))}
    if held.artifact.kind == "corpus":
        set_omitted_parts(mirror, digest, omitted)
    return omitted


def _published_runs(store: Store, digest: str) -> Iterator[bytes]:
    yield from (run.published().canonical() for run in read_runs(store, digest))


def _append_new(journal: Journal, entries: Iterable[bytes], present: Iterable[bytes]) -> None:
    if wanted := dict.fromkeys(entries):
        known = set(present)
        for entry in wanted:
            if entry not in known:
                journal.append(entry)


def _present(mirror: Store, files: list[str]) -> tuple[str, ...]:
    """An empty file is also the chunk list of one, which every copy has."""
    return tuple(sorted(digest for digest, size in mirror.sizes(files).items() if size))


def _before_takedown(mirror: Store, name: str, artifact: Artifact) -> tuple[str, ...]:
    if not (now := _removals(artifact)):
        return ()
    earlier = ((entry, _removals(Artifact.read(mirror, str(entry.target)))) for entry in kept_entries(mirror, name))
    return tuple(f"{name}@{entry.number}" for entry, then in earlier if then is not None and not now <= then)


def _private_contents(corpus: CorpusManifest, public: Collection[str]) -> Iterator[str]:
    """In words, what the raw files may hold that their builder would not publish, given the inputs that are public."""

    def count(files: Collection[RawFile]) -> int:
        return sum(file.digest not in public and file.digest not in _shipped() for file in files)

    if corpus.excluded:
        yield "the text that was taken down, and the lists that name it"
    if _uses(corpus, "pii"):
        yield "the addresses that `pii` masked"
    if _uses(corpus, "python"):
        yield "the code of a python filter, and all that it removed"
    if number := count(corpus.evaluation):
        yield f"{plural(number, 'evaluation file')}, not known to be public"
    if number := count(corpus.inputs):
        yield f"{plural(number, 'file')} of lists or code, not known to be public"
    for source in corpus.sources:
        if source.parent:
            if (parent := source.parent.manifest.digest) not in public:
                yield f"the whole text of the parent corpus {parent}, with every document that was dropped since"
        elif number := count(source.files):
            yield (
                f"{plural(number, 'file')} of {source.name} from the builder's machine or a URL that may be private, "
                "with every record, field and archive member that the build passed over"
            )


def _removals(artifact: Artifact) -> set[str] | None:
    """The hash of each text that was taken down, and "pii" if addresses were masked. None if it has no corpus."""
    if not (corpus := artifact.corpus):
        return None
    texts = hashes_in(artifact.store.get(corpus.excluded)) if corpus.excluded else set()
    return {digest.hex() for digest in texts} | ({"pii"} if _uses(corpus, "pii") else set())


def _spells_what_it_removed(corpus: CorpusManifest) -> bool:
    """Whether leaving out the raw files would not be enough to withhold what was excluded or masked."""
    spells_titles = bool(corpus.excluded) and corpus.edition < HIDDEN_TAKEDOWNS
    return spells_titles or _has_unmasked_labels(corpus)


def _has_unmasked_labels(corpus: CorpusManifest) -> bool:
    return _uses(corpus, "pii") and corpus.edition < WHOLE_MASKS


def _uses(corpus: CorpusManifest, name: str) -> bool:
    """The recipe is read as plain tables, since that of a later release can't be loaded."""
    filters = (each for source in _tables(corpus.recipe.get("source")) for each in _tables(source.get("filters")))
    return any(each.get("use") == name for each in filters)


def _tables(value: object) -> list[dict[str, object]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


@cache
def _shipped() -> frozenset[str]:
    return frozenset(digest_of(path.read_bytes()) for path in SHIPPED.iterdir() if path.is_file())
