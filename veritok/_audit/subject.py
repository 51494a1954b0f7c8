"""The artifact under audit, and its recipe, which a stranger wrote.

- The recipe may name nothing but the objects that the manifests name. A path or URL in it would otherwise be opened
  on the auditor's machine.
- Re-execution shows that the recipe was followed, not that it is fair. `caveats` lists the settings that could hide
  or plant text in plain sight.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from veritok._audit.report import Mismatch, MismatchFound
from veritok._formats.base import FileType, SniffOptions
from veritok._formats.faults import FileFault, naming
from veritok._formats.sniffing import sniff
from veritok._tokenizer.templates import is_path
from veritok._util.models import Settings
from veritok.configs.editions import default_in
from veritok.configs.formats import WIKI_FORMATS
from veritok.configs.loading import UnknownSettingError, load_recipe
from veritok.configs.recipe import FileSettings, Recipe, SourceSettings
from veritok.configs.tokenizer import ImportSettings, RoleSettings
from veritok.errors import HOW_TO_UPGRADE, InputError, UnsupportedError
from veritok.storage.artifacts import Artifact
from veritok.storage.manifests import CorpusManifest, DatasetManifest, RawFile, Source, TokenizerManifest
from veritok.storage.raw import RawReader
from veritok.storage.store import Store
from veritok.tasks.download.parents import Inheritance
from veritok.tasks.extract.files import CutOptions
from veritok.tasks.extract.settings import resolve_source

_SOURCE_CHOICES = ("share", "on_error", "encoding", "text_field", "id_field", "title_field", "url_field")
_PAGE_CHOICES = ("holes", "drop_sections")
_FILTERS = ("min_chars", "max_chars", "include_titles", "exclude_titles")
_VOCABULARY_CHOICES = ("special_tokens", "added_tokens", "pre_tokenizer", *RoleSettings.model_fields)


@dataclass(frozen=True)
class Subject:
    """An artifact whose recipe has been loaded, and names nothing outside its manifests."""

    store: Store
    digest: str
    corpus: CorpusManifest
    dataset: DatasetManifest | None
    tokenizer: TokenizerManifest | None
    recipe: Recipe
    inputs: frozenset[str]
    """The objects that the recipe starts from: all that re-execution may take from the published store."""

    @classmethod
    def of(cls, artifact: Artifact, corpus: CorpusManifest) -> Self:
        try:
            recipe = load_recipe(artifact.recipe())
        except UnknownSettingError as error:
            raise UnsupportedError(f"this release can't follow {error}. {HOW_TO_UPGRADE}") from None
        except InputError as error:
            raise MismatchFound(Mismatch(step="recipe", message=str(error))) from None
        for message in _contradictions(recipe, corpus, artifact.dataset):
            raise MismatchFound(Mismatch(step="recipe", message=message))
        inputs = {one.digest for one in corpus.raw_objects()}
        if artifact.dataset and artifact.tokenizer and isinstance(recipe.tokenizer, ImportSettings):
            inputs |= {artifact.dataset.tokenizer, artifact.tokenizer.model}
        return cls(
            artifact.store, artifact.digest, corpus, artifact.dataset, artifact.tokenizer, recipe, frozenset(inputs)
        )

    @property
    def uncut_sources(self) -> tuple[str, ...]:
        """The names of the sources whose documents have no paragraphs: source files, and conversations."""
        pairs = zip(self.recipe.source, self.corpus.sources, strict=True)
        return tuple(
            each.name for own, each in pairs if each.has_conversations or (each.parent or own).format == "code"
        )

    @cached_property
    def inherited(self) -> list[Inheritance | None]:
        """What each source takes from its parent, by the parent's own manifest. That is among the raw files."""
        return [self._inherited(*pair) for pair in zip(self.recipe.source, self.corpus.sources, strict=True)]

    def _inherited(self, settings: SourceSettings, source: Source) -> Inheritance | None:
        if not source.parent:
            return None
        try:
            [found] = Inheritance.of(settings, Artifact.read(self.store, source.parent.manifest.digest))
        except UnknownSettingError as error:
            raise UnsupportedError(f"this release can't follow the parent's {error}. {HOW_TO_UPGRADE}") from None
        except InputError as error:
            raise MismatchFound(Mismatch(step="recipe", message=f"the parent of {source.name}: {error}")) from None
        files = tuple(file.digest for file in source.files)
        is_cut = settings.limit is not None and source.counts.records >= settings.limit
        is_true = (
            found.settings == settings and found.parent == source.parent and self.corpus.partial >= found.is_partial
        )
        if not is_true or files != found.shards[: len(files) if is_cut else None]:
            raise MismatchFound(Mismatch(step="download", message=f"{source.name} is not as its parent has it"))
        return found

    def caveats(self) -> Iterator[str]:
        for source, counted in zip(self.recipe.source, self.corpus.sources, strict=True):
            holes = source.holes or (counted.holes and default_in(self.recipe.edition, "holes"))
            yield from _source_caveats(source.model_copy(update={"holes": "drop" if holes == "drop" else None}))
        corpus = self.recipe.corpus
        if filters := _changed(corpus, _FILTERS):
            yield f"filters decide which documents are kept: {filters}"
        if corpus.decontaminate:
            yield "the builder chose the evaluation files, and any document that shares a passage with one is dropped"
        if corpus.exclude:
            yield "the builder's exclusion lists take documents out, with their copies; the ledger says `excluded`"
        if corpus.dedup == "near":
            yield "near-duplicates are dropped, so an earlier document can push out a later one that differs from it"
        if corpus.paragraph_copies:
            yield "repeated paragraphs are cut, so an earlier document can take a paragraph out of a later one"
        if self.tokenizer:
            yield from _token_caveats(self.recipe, self.tokenizer)
        if self.dataset and self.dataset.has_masks:
            yield "the tokenizer's chat template can put any text into a conversation's ids, and decides their masks"
            if self.recipe.shards.lossy_template:
                yield "shards.lossy_template is set, so the chat template may leave out what an assistant says"

    def parent_caveats(self) -> Iterator[str]:
        """For an audit that doesn't go on into the parents."""
        for each in filter(None, self.inherited):
            yield from (f"in the parent corpus, {caveat}" for caveat in _source_caveats(each.theirs))
            yield f"{each.settings.name} is only as good as its parent corpus, all of whose caveats --all lists"

    def header_caveats(self) -> Iterator[str]:
        """A resolved recipe always gives a format and a language. Only the files tell if the builder chose them."""
        for number, source in enumerate(self.recipe.source):
            if others := self._formats_by_content(number) - {source.format}:
                yield f"{source.name} is read as {source.format}, though its content is {' and '.join(sorted(others))}"
            if source.format in (None, *WIKI_FORMATS) and source.language is not None:
                with suppress(InputError):  # re-execution reports a file that can't be read
                    own = resolve_source(source.model_copy(update={"language": None}), self.file_type(number, 0), "")
                    if own.language != source.language:
                        yield (
                            f"{source.name} is cleaned by the rules for the language {source.language!r}, "
                            f"though its dump gives {own.language!r}"
                        )

    @cached_property
    def cut_options(self) -> list[CutOptions]:
        """Those of each source. Making them goes through all the recipe's files."""
        return [CutOptions.of(source, self.recipe) for source in self.recipe.source]

    def file_type(self, source: int, file: int) -> FileType:
        """What kind of file this is, by its first bytes."""
        raw = RawReader(self.store, self.corpus.sources[source].files[file])
        with naming(self.label(source, file)):
            return sniff(raw, "", self.cut_options[source].sniff)

    def _formats_by_content(self, source: int) -> set[str]:
        settings, found = self.recipe.source[source], set[str]()
        if settings.format in ("lines", "text"):
            for file in self.corpus.sources[source].files:
                with suppress(FileFault):
                    raw = RawReader(self.store, file)
                    found.add(
                        sniff(raw, "", SniffOptions(encoding=settings.encoding), otherwise=settings.format).format
                    )
        return found

    def label(self, source: int, file: int) -> str:
        return f"file {file} of {self.corpus.sources[source].name}"


def _contradictions(recipe: Recipe, corpus: CorpusManifest, dataset: DatasetManifest | None) -> Iterator[str]:
    if set(corpus.recipe) - {"source", "corpus", "shards"} or (
        dataset and set(dataset.recipe) != {"tokenizer", "shards"}
    ):
        yield "the recipe's sections are not those that a manifest holds"
    if [source.name for source in recipe.source] != [source.name for source in corpus.sources]:
        yield "the recipe's sources are not those of the manifest"
    for settings, source in zip(recipe.source, corpus.sources, strict=False):
        if settings.store or settings.corpus != (source.parent and source.parent.manifest.digest):
            yield f"the recipe doesn't name the parent of {source.name} by its digest alone"
        if not source.files or not (source.parent or _names_exactly(settings.files, source.files)):
            yield f"the recipe doesn't list the files of {source.name} by their digests"
        if any((file.limit is None) != (settings.limit is None) for file in source.files):
            yield f"the recipe and the manifest disagree on whether {source.name} has a limit"
    if corpus.has_metadata != recipe.has_metadata:
        yield "the recipe and the manifest disagree on whether metadata is kept"
    if not _names_exactly(recipe.corpus.decontaminate, corpus.evaluation):
        yield "the recipe doesn't list the evaluation files by their digests"
    named = (*(FileSettings(path=file) for file in recipe.filter_files), *recipe.corpus.exclude)
    if not _names_exactly(named, corpus.inputs) or bool(recipe.corpus.exclude) != bool(corpus.excluded):
        yield "the recipe doesn't list its code and its exclusion lists by their digests"
    if is_path(recipe.tokenizer.chat_template):
        yield "the recipe names a file as its chat template, and doesn't hold the template itself"
    imported = recipe.tokenizer if isinstance(recipe.tokenizer, ImportSettings) else None
    if dataset and imported and imported != ImportSettings(source=dataset.tokenizer):
        yield "the recipe doesn't name the imported tokenizer by its digest alone"


def _names_exactly(named: tuple[FileSettings, ...], files: Sequence[RawFile]) -> bool:
    return [(entry.path, entry.sha256) for entry in named] == [(file.digest, None) for file in files]


def _source_caveats(source: SourceSettings) -> Iterator[str]:
    if source.templates:
        names = _cut(", ".join(source.templates))
        yield f"{source.name} has custom template rules, which can put any text into a page: {names}"
    for each in source.filters:
        if each.code:
            yield f"{source.name} goes through the builder's own code, which can write any text: {each.code}"
        else:
            choices = _changed(each, tuple(name for name in type(each).model_fields if name != "use"))
            yield f"{source.name} goes through the filter {each.use}{choices and f', with {choices}'}"
        if caveat := each.caveat():
            yield f"{source.name}: {caveat}"
    if source.crawl_files:
        yield f"not every file of the crawl {source.crawl} is read, only {source.crawl_files} of them"
    if source.limit:
        yield f"{source.name} has a limit: only its first {source.limit:,} records were read"
    if source.members is not None:
        by_default = "source files" if source.format == "code" else "those with a format's suffix"
        chosen = _cut(", ".join(source.members)) or by_default
        yield f"not every file in the archives of {source.name} is read, only {chosen}"
    if any(file.name for file in source.files):
        yield f"the builder named the files of {source.name}, and the names are their documents' ids"
    if source.wiki and source.format not in (None, *WIKI_FORMATS):
        yield f"{source.name} is said to be a dump of {source.wiki}, but is read as {source.format}, not as pages"
    if choices := _changed(source, _SOURCE_CHOICES):
        yield f"settings decide what is read from {source.name}: {choices}"
    if choices := _changed(source, _PAGE_CHOICES):
        yield f"settings leave sentences or sections out of the pages of {source.name}: {choices}"


def _token_caveats(recipe: Recipe, tokenizer: TokenizerManifest) -> Iterator[str]:
    if isinstance(recipe.tokenizer, ImportSettings):
        yield f"the tokenizer {recipe.tokenizer.source} was imported: nothing here shows how it was made"
    elif choices := _changed(recipe.tokenizer, _VOCABULARY_CHOICES):
        yield f"the builder chose tokens, or how text is split into them: {choices}"
    for role, place, marker in ("bos", "starts", recipe.shards.bos), ("eos", "ends", recipe.shards.eos):
        if isinstance(marker, str) and marker != tokenizer.roles.get(role):
            yield f"every document {place} with {_cut(repr(marker))}, which is not the tokenizer's {role.upper()} token"


def _changed(settings: Settings, names: tuple[str, ...]) -> str:
    fields = type(settings).model_fields
    values = {name: getattr(settings, name) for name in names if getattr(settings, name) != fields[name].default}
    shown = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
    return ", ".join(f"{name} = {_cut(repr(value))}" for name, value in shown.items())


def _cut(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:200]}… (`veritok show --recipe` has the rest)"
