"""An artifact of any kind, and the one walk along its links that `verify`, `copy`, `gc`, `show` and `fetch` go by."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

from veritok.errors import ForbiddenError, InputError, IntegrityError, MissingObjectError
from veritok.storage.manifests import (
    Category,
    CheckpointManifest,
    CorpusManifest,
    DatasetManifest,
    Link,
    Manifest,
    StoredObject,
    TokenizerManifest,
    read_manifest,
)
from veritok.storage.store import Store

MAX_PARENTS = 100_000

M = TypeVar("M", bound=Manifest)


@dataclass(frozen=True, eq=False)
class Artifact:
    """A tokenizer, a corpus, a dataset or a checkpoint in a store."""

    store: Store = field(repr=False)
    digest: str
    manifest: Manifest = field(repr=False)

    @classmethod
    def read(cls, store: Store, digest: str) -> Self:
        return cls(store, digest, read_manifest(store, digest))

    @property
    def kind(self) -> str:
        return self.manifest.kind

    def follow(self, link: Link) -> "Artifact":
        return Artifact(self.store, link.digest, self.store.get_record(link.digest, link.kind))

    def lineage(
        self, only: Collection[type[Manifest]] = (), broken: dict[Link, IntegrityError] | None = None
    ) -> list["Artifact"]:
        """All the artifacts that this one was made from, each once and after those that it links to, and then itself.

        With `only`, links to other kinds are not followed. With `broken`, a link whose manifest can't be read is noted
        there, and the walk goes on.
        """
        found, seen = [], set[tuple[str, type[Manifest]]]()
        path = [(self, self.manifest.links())]  # a run may have more checkpoints than recursion would reach
        while path:
            if (link := next(path[-1][1], None)) is None:
                found.append(path.pop()[0])
            elif (link.digest, link.kind) not in seen and (not only or link.kind in only):
                seen.add((link.digest, link.kind))
                try:
                    if link.name == "parent" and len(path) > MAX_PARENTS:
                        raise IntegrityError(f"a {self.kind} has more than the limit of {MAX_PARENTS:,} parents")
                    linked = self.follow(link)
                    path.append((linked, linked.manifest.links()))
                except IntegrityError as error:
                    if broken is None:
                        raise
                    broken[link] = error
        return found

    def held_ancestors(self) -> list["Artifact"]:
        """The corpora that its own were derived from, the eldest first, as far as the store holds them."""
        corpora = manifests_of(self.lineage(), CorpusManifest).values()
        digests = dict.fromkeys(digest for corpus in corpora for digest in reversed(corpus.ancestors))
        return [held for digest in digests if (held := held_corpus(self.store, digest))]

    def contents(self) -> Iterator[tuple["Artifact", list[StoredObject]]]:
        """Each artifact of the lineage with the objects that this one needs of it, in an order that is safe to write.

        Of weights, it needs only its own and its parent's, from which a replay starts.
        """
        near = {self.digest, *(link.digest for link in self.manifest.links())}
        for each in self.lineage():
            own = (one for one in each.manifest.objects(self.store) if one.category != "weights" or each.digest in near)
            yield each, [*own, StoredObject(each.digest, "manifest", f"{each.kind} manifest")]

    def objects(self, *categories: Category) -> list[StoredObject]:
        """All that it needs, or all of these categories. An object can appear twice."""
        return [one for _, own in self.contents() for one in own if not categories or one.category in categories]

    def digest_of(self, kind: str) -> str | None:
        """Its own digest if it is of this kind, or else that of its link by this name."""
        links = (link.digest for link in self.manifest.links() if link.name == kind)
        return self.digest if self.kind == kind else next(links, None)

    @property
    def dataset(self) -> DatasetManifest | None:
        return self.manifest if isinstance(self.manifest, DatasetManifest) else None

    @cached_property
    def corpus(self) -> CorpusManifest | None:
        """The manifest of a corpus, or of a dataset's corpus."""
        return self._own_or_linked("corpus", CorpusManifest)

    @cached_property
    def tokenizer(self) -> TokenizerManifest | None:
        """The manifest of a tokenizer, or of a dataset's tokenizer."""
        return self._own_or_linked("tokenizer", TokenizerManifest)

    @property
    def weights(self) -> set[str]:
        """The digests of a checkpoint's files."""
        files = self.manifest.files if isinstance(self.manifest, CheckpointManifest) else {}
        return {file.digest for file in files.values()}

    def require_corpus(self, for_tokenizer: str) -> CorpusManifest:
        """As `corpus`, for work on documents. A tokenizer is refused with the given message."""
        if self.corpus:
            return self.corpus
        if self.tokenizer:
            raise InputError(for_tokenizer)
        raise InputError(f"{self.digest} is a {self.kind}: name one of its datasets, which `veritok show` lists")

    def recipe(self, *, is_abridged: bool = False) -> dict[str, Any]:
        """The tables of a recipe that rebuilds it from the store's own copies of its inputs.

        If it `is_abridged`, no page is read, and a note stands for a long list of files.
        """
        corpus = self.require_corpus(
            f"{self.digest} is a tokenizer, whose digest says nothing of where it came from: "
            "ask for the recipe of a dataset that uses it"
        )
        tables: dict[str, Any] = {"edition": corpus.edition, **_without_nulls(corpus.recipe)}
        for number, files in corpus.paged_in_recipe(self.store).items():
            tables["source"][number]["files"] = (
                [f"sha256:… of {len(files):,} files, which `veritok show --recipe` lists"]
                if is_abridged
                else [file if isinstance(file, str) else vars(file) for file in files]
            )
        for name, table in _without_nulls(self.dataset.recipe if self.dataset else {}).items():
            is_shared = isinstance(tables.get(name), dict) and isinstance(table, dict)
            tables[name] = tables[name] | table if is_shared else table
        return tables

    def _own_or_linked(self, name: str, kind: type[M]) -> M | None:
        if isinstance(self.manifest, kind):
            return self.manifest
        return self.store.get_record(digest, kind) if (digest := self.digest_of(name)) else None


def held_corpus(store: Store, digest: str) -> Artifact | None:
    """A corpus, if the store has more of it than the manifest and the text that a build from it takes."""
    with suppress(MissingObjectError, ForbiddenError):  # without the right to list, S3 answers 403 for an absent key
        corpus = store.get_record(digest, CorpusManifest)
        if store.has_all([corpus.units, corpus.shards, corpus.ledger_shards]):
            return Artifact(store, digest, corpus)
    return None


def manifests_of(artifacts: Iterable[Artifact], kind: type[M]) -> dict[str, M]:
    """The manifests of one kind, by digest."""
    return {each.digest: each.manifest for each in artifacts if isinstance(each.manifest, kind)}


def _without_nulls(value: Any) -> Any:
    """TOML has no null, and in a recipe an absent key means the same."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value
