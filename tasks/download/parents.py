"""A corpus as a source. Its shards are the source's raw files, so that they are read and audited like any others.

Ids start with a source's name, so each of the parent's sources becomes one of the child's, under the same name.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from veritok._util.text import first_few
from veritok._util.urls import join, redact, scheme_of
from veritok.configs.loading import explain, load_recipe
from veritok.configs.recipe import Recipe, SourceSettings
from veritok.errors import InputError, MissingObjectError, NotFoundError
from veritok.storage import manifests as m
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import hex_of, parse_digest
from veritok.storage.opening import is_fetched, is_fetched_store, locate, shard_files
from veritok.storage.pages import pages_of
from veritok.storage.raw import describe_raw
from veritok.storage.store import Store, object_key
from veritok.tasks.download.origins import Origin


@dataclass(frozen=True)
class Inheritance:
    """What one source takes from its parent."""

    settings: SourceSettings
    """With the parent's digest, and the name, the licence and the fields of its source there."""
    parent: m.Parent
    shards: tuple[str, ...]
    objects: tuple[bytes, ...]
    """The parent's manifest and its list of shards with any pages, and the chunk lists of all."""
    is_partial: bool
    theirs: SourceSettings
    """The source as the parent's recipe has it."""

    @classmethod
    def of(cls, source: SourceSettings, parent: Artifact) -> list[Self]:
        """One for each of the parent's sources that has documents, or for the one that `source` names."""
        corpus = parent.require_corpus("a tokenizer has no documents")
        theirs = zip(load_recipe(parent.recipe(is_abridged=True)).source, corpus.sources, strict=False)
        offered = {counted.name: (settings, counted) for settings, counted in theirs if counted.counts.documents}
        if source.name and source.name not in offered:
            raise InputError(
                f"the documents of a corpus keep their ids, so name can only choose one of its sources: "
                f"{first_few(list(offered), ', ', 20)}, and not {source.name}"
            )
        listed = parent.store.get_record(corpus.shards, m.ShardList[m.CorpusShard]).shards
        shards, inherited = tuple(listed), []
        files = [*map(parent.store.get, (parent.digest, corpus.shards, *(page.digest for page in pages_of(listed))))]
        (manifest, listing, *pages), chunk_lists = zip(*(describe_raw([data]) for data in files), strict=True)
        for settings, counted in [offered[source.name]] if source.name else offered.values():
            own, above = _shards_of(counted, corpus, shards), counted.parent
            if above and len(above.lineage) >= m.MAX_GENERATIONS:
                raise InputError(f"it is derived through {m.MAX_GENERATIONS} corpora already, which is the limit")
            record = m.Parent(
                manifest=manifest,
                shards=listing,
                pages=tuple(pages),
                ancestors=above.lineage if above else (),
                format=above.format if above else str(settings.format),
                train_files=sum(shard.split == "train" for shard in own) if corpus.counts.validation else None,
            )
            completed, digests = _completed(source, parent.digest, settings), tuple(shard.data for shard in own)
            inherited.append(cls(completed, record, digests, (*files, *chunk_lists), corpus.partial, settings))
        return inherited


def with_parents(recipe: Recipe, store: Store) -> Recipe:
    """The recipe with each `corpus` made a digest, and a source for each of that corpus's own."""
    sources, splits = list[SourceSettings](), list[object]()
    for source in recipe.source:
        if not source.corpus:
            sources.append(source)
            continue
        parent, inherited = _inherit(source, Path(recipe.folder), store)
        place = _place(source, Path(recipe.folder)) if parent.store is store else parent.store.backend.url
        sources += (each.settings.model_copy(update={"store": place}) for each in inherited)
        splits += [load_recipe(parent.recipe(is_abridged=True)).corpus.validation] * sum(
            each.parent.keeps_split for each in inherited
        )
    if len(splits) == len(sources) and recipe.corpus.validation not in (0, *splits):
        raise InputError("the documents of a corpus keep their split, so corpus.validation can move none: take it out")
    names = [source.name for source in sources]
    for name in (source.name for source in sources if source.corpus and names.count(source.name) > 1):
        raise InputError(
            f"two sources are called {name}, so their ids would collide. That of a corpus keeps its name: "
            "give the other one another name, in this recipe or in that of its own corpus"
        )
    return recipe.model_copy(update={"source": tuple(sources)}) if any(each.corpus for each in sources) else recipe


def locate_shards(source: SourceSettings, folder: Path, store: Store) -> tuple[Inheritance, tuple[Origin, ...]]:
    """Where the files of a source are, once `with_parents` has completed it."""
    parent, [inherited] = _inherit(source, folder, store)
    names = {digest: name for name, digest in shard_files(parent).items()}
    sizes, place = parent.store.sizes(inherited.shards), parent.store.backend.url
    if None in sizes.values():
        raise InputError(
            f"{parent.store} lacks the text of the corpus {parent.digest}: name a store that has it, or a folder that "
            "`veritok fetch --corpus` wrote"
        )

    def origin(digest: str) -> Origin:
        if parent.store is store:
            return Origin(digest, names[digest], sha256=hex_of(digest))
        key = names[digest] if is_fetched_store(parent.store) else object_key(digest)
        return Origin(join(place, key), names[digest], sizes[digest], sha256=hex_of(digest))

    return inherited, tuple(map(origin, inherited.shards))


def _inherit(source: SourceSettings, folder: Path, store: Store) -> tuple[Artifact, list[Inheritance]]:
    """What the build's own store holds is not asked for again."""
    if (digest := parse_digest(str(source.corpus))) and source.store:
        with suppress(MissingObjectError):
            inherited = Inheritance.of(source, parent := _corpus_of(Artifact.read(store, digest)))
            if store.has_all(shard for each in inherited for shard in each.shards):
                return parent, inherited
    try:
        parent = _corpus_of(Artifact.read(*_locate(source, folder, store)))
        return parent, Inheritance.of(source, parent)
    except InputError as error:
        advice = '; if it is someone else\'s, add store = "…"' * (isinstance(error, NotFoundError) and not source.store)
        raise type(error)(f"source.corpus = {redact(str(source.corpus))[:200]!r}: {error}{advice}") from None


def _locate(source: SourceSettings, folder: Path, store: Store) -> tuple[Store, str]:
    ref = str(source.corpus)
    if place := _place(source, folder):
        return locate(ref, place)
    path = folder / os.path.expanduser(ref)
    if scheme_of(ref) or not (is_fetched(path) or "/" in ref or os.sep in ref):
        return locate(ref, store)
    fetched = locate(path)
    meant = {Artifact.read(*fetched).digest_of("corpus")}
    with suppress(InputError):
        meant.add(Artifact.read(store, refs.find(store, ref)).digest_of("corpus"))
    if len(meant) > 1:
        raise InputError(f'that is both a ref and the folder of another corpus: write "./{ref}", or a digest')
    return fetched


def _place(source: SourceSettings, folder: Path) -> str | None:
    place = source.store
    return str(folder / os.path.expanduser(place)) if place and not scheme_of(place) else place


def _corpus_of(artifact: Artifact) -> Artifact:
    if not (digest := artifact.digest_of("corpus")):
        raise InputError(f"that is a {artifact.kind}, and not a corpus or a dataset")
    return Artifact(artifact.store, digest, artifact.store.get_record(digest, m.CorpusManifest))


def _shards_of(source: m.Source, corpus: m.CorpusManifest, shards: Sequence[m.CorpusShard]) -> list[m.CorpusShard]:
    own = list(compress(shards, corpus.rows_of(source, shards)))
    return [shard for split in m.SPLITS for shard in own if shard.split == split]


def _completed(source: SourceSettings, digest: str, theirs: SourceSettings) -> SourceSettings:
    if source.license and theirs.license and source.license != theirs.license:
        raise InputError(f"the documents of {theirs.name} keep their licence, {theirs.license}: take license out")
    fields = (*(theirs.keep or ()), *(name for each in theirs.filters for name in each.adds()))
    for name in source.keep or ():
        if not any(f"{name}.".startswith(f"{field}.") for field in fields):
            raise InputError(f"keep names {name!r}, and {theirs.name} has {', '.join(fields) or 'no fields'}")
    tables = source.model_dump(exclude_unset=True) | {
        "corpus": digest,
        "name": theirs.name,
        "format": "corpus",
        "license": theirs.license or source.license,
        "keep": source.keep or fields or None,
        "filters": source.filters,
    }
    try:
        return SourceSettings.model_validate(tables)
    except ValidationError as error:  # a filter would replace one of the parent's fields
        raise InputError(explain(error.errors(), tables)) from None
