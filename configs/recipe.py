"""The recipe: everything that decides what a build makes."""

import codecs
import datetime
import os
import re
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, Field, StrictBool, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticCustomError

from veritok._curation.filters import AnyFilter
from veritok._util.models import FROM_PATH, LISTED, ByteSize, Settings, added, matching, path_without_escapes
from veritok.configs import editions
from veritok.configs.formats import FORMATS
from veritok.configs.tokenizer import TokenizerSettings, TrainSettings

WIKIMEDIA = "https://dumps.wikimedia.org"
COMMON_CRAWL = "https://data.commoncrawl.org"
CRAWL_NAME = re.compile(r"CC-MAIN-20[0-9]{2}-(?:[0-4][0-9]|5[0-3])", re.ASCII | re.IGNORECASE)

Positive = Annotated[int, Field(ge=1, lt=2**53, strict=True)]
Name = Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", "use up to 64 ASCII letters, digits, . _ and -")]
Wiki = Annotated[str, matching(r"[a-z][a-z0-9_]{0,63}", 'expected a wiki\'s database name, such as "enwiki"')]
Language = Annotated[str, matching(r"[A-Za-z0-9-]{0,32}", 'expected a language code such as "en" or "zh-tw"')]
Checksum = Annotated[str, matching(r"(sha256:)?[0-9a-fA-F]{64}", "expected 64 hex digits")]

# Python has these among its codecs, but no file is saved in them, or they mean something else on each machine.
_NOT_ENCODINGS = {"charmap", "idna", "mbcs", "oem", "punycode", "raw-unicode-escape", "unicode-escape"}
_DATA_KEYS = {
    *("text_field", "id_field", "title_field", "url_field", "keep"),
    *("wiki", "language", "templates", "markup", "holes", "drop_sections"),
}
_NOT_FOR_A_CORPUS = (
    *("wiki", "crawl", "files", "encoding", "members"),
    *("text_field", "id_field", "title_field", "url_field"),
)
_FORMAT_3 = 3
"""The first edition whose manifests can record cuts and parents."""
_AS_IN_EDITION_1 = (None, "plain", "keep")
_CRAWL_DEFAULTS = {"format": "wet", "mirror": COMMON_CRAWL, "unit_size": 64 * 2**20}
_CRAWL_SHARD_BYTES = 256 * 2**20

_Place = Annotated[str, Field(min_length=1), FROM_PATH, AfterValidator(path_without_escapes)]


def canonical_encoding(name: str) -> str:
    """One spelling for each character encoding. Raises `ValueError` for any other name."""
    try:
        "a".encode(name)  # refuses the codecs that aren't for text, such as zlib
        if (canonical := codecs.lookup(name).name) not in _NOT_ENCODINGS:
            return canonical.removesuffix("-sig")
    except (LookupError, ValueError):
        pass
    raise ValueError('expected a character encoding such as "cp1252" or "shift_jis"')


def _known_format(name: str) -> str:
    if name not in FORMATS:
        raise PydanticCustomError("literal_error", f"the formats are {', '.join(FORMATS)}")
    return name


FormatName = Annotated[str, AfterValidator(_known_format)]
Encoding = Annotated[str, AfterValidator(canonical_encoding)]
Fields = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], LISTED, Field(min_length=1, max_length=1000)]


class FileSettings(Settings):
    """A path, glob or URL, or the digest of a file that the store already holds."""

    path: Annotated[str, AfterValidator(path_without_escapes)] = Field(
        min_length=1, validation_alias=AliasChoices("path", "url")
    )
    """A path, folder, glob or URL, or the `sha256:…` of a file in the store. It may be written `url`."""
    sha256: Checksum | None = None
    """The file's SHA-256. A pinned file is checked, and fetched only once."""
    name: str | None = added(None, min_length=1, max_length=2048)
    """The id of a file that is one document. For a folder or a glob, it goes before their paths."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"path": os.fspath(value)} if isinstance(value, str | os.PathLike) else value


class EvaluationSettings(FileSettings):
    """Evaluation files, and how to read them. A key that is unset stays out of manifests."""

    fields: Fields | None = None
    """The fields that make a passage. By default, `text`."""
    format: FormatName | None = None
    """As in a source."""
    encoding: Encoding | None = None
    """As in a source."""
    run_length: int | None = Field(None, ge=3, le=1000, strict=True)
    """How many words in a row a document must have in common with a passage. By default, 13."""


class SourceSettings(Settings):
    """One `[[source]]`: a wiki, a crawl, some files or a corpus, and how they are read."""

    wiki: Wiki | None = None
    """A wiki to download, by its database name, such as `"enwiki"`."""
    date: str = "latest"
    """The dump, as `"20240801"` or `"2024-08-01"`. `"latest"` is the newest finished one."""
    mirror: Annotated[str, FROM_PATH] = WIKIMEDIA
    """A server, folder or bucket with a copy of Wikimedia's dumps. For a `crawl`, one with `crawl-data/` in it."""
    layout: Literal["auto", "classic", "content"] = "auto"
    """Multistream dumps (classic), Content File Exports (content), or either."""
    crawl: str | None = added(None)
    """A snapshot of Common Crawl to download, such as `"CC-MAIN-2024-10"`. Its `format` is `"wet"` or `"warc"`."""
    crawl_files: int | str | None = added(None)
    """How many of the crawl's files to read: `100` for the first so many, or `"1%"` for a share from all over it."""
    files: Annotated[tuple[FileSettings, ...], LISTED] = ()
    """The files to read, all in one format. With them, `wiki`, `date` and `crawl` only label the source."""
    corpus: _Place | None = added(None)
    """A corpus or dataset whose documents are read: its digest, a ref, or a folder that `fetch` wrote."""
    store: _Place | None = added(None)
    """The folder or URL of the store that has `corpus`. By default, the build's own."""

    name: Name | None = None
    """The prefix of its ids. By default, its wiki, its crawl or `data`. With `corpus`, which of its sources to read."""
    license: str | None = Field(None, max_length=200)
    """Goes into the dataset card. A Wikimedia wiki has `CC-BY-SA-4.0`."""
    limit: Positive | None = None
    """Read only the first so many records."""
    share: float = Field(1.0, gt=0, le=1, strict=True)
    """The fraction of its documents to keep, chosen by hash."""

    format: FormatName | None = None
    """By default it is told from the file, and for a `crawl` it is `"wet"`."""
    encoding: Encoding | None = None
    """Such as `"cp1252"`. UTF-8 and UTF-16 need no setting."""
    members: Annotated[tuple[str, ...], LISTED] | None = added(None)
    """Patterns that choose the files of a folder or an archive, such as `"*.md"`."""
    on_error: Literal["stop", "drop"] = "stop"
    """Whether a broken record stops the build or goes into the ledger."""
    unit_size: ByteSize = Field(8 * 2**20, ge=2**10, le=2**26)
    """About how much input one job takes, from 1 KiB to 64 MiB, which is a crawl's default. It changes no root."""

    language: Language | None = None
    """Whose template rules a wiki gets. By default, those of the language in the export's header."""
    templates: dict[str, str] = {}
    """Your own rules for a wiki's templates, by name."""
    markup: Literal["plain", "markdown"] = added("plain")
    """Markdown marks the headings, lists, tables and code of a wiki or a web page, and keeps a wiki's infobox."""
    holes: Literal["keep", "drop"] | None = added(None)
    """What happens to a sentence that lost a word to a template. By default it is dropped; before edition 3, kept."""
    drop_sections: Annotated[tuple[str, ...], LISTED] | None = added(None)
    """The headings of a wiki page's sections to leave out. Markdown has a list for each language."""

    text_field: str | Fields = "text"
    """The field with the text or the messages, or several to join. `"meta.body"` is a nested one."""
    id_field: str = "id"
    """The field with the id. With `""`, or where a record has none, the id is made from the text."""
    title_field: str = "title"
    """The field with the title, or `""` for none."""
    url_field: str = "url"
    """The field with the URL, or `""` for none."""
    keep: Fields | None = added(None)
    """Fields to keep in a `metadata` column. Of a `corpus`, all are kept by default."""
    filters: Annotated[tuple[AnyFilter, ...], LISTED] = added((), max_length=64)
    """Filters that drop or edit documents, in order."""

    @model_validator(mode="before")
    @classmethod
    def _with_crawl_defaults(cls, table: object) -> object:
        if not (isinstance(table, dict) and table.get("crawl")):
            return table
        if str(table.get("format", "wet")).lower() not in ("wet", "warc"):
            raise ValueError('the format of a crawl is "wet" for its plain text, or "warc" for its pages')
        return _CRAWL_DEFAULTS | table

    @field_validator("crawl")
    @classmethod
    def _spell_crawl(cls, name: str | None) -> str | None:
        if name is not None and not CRAWL_NAME.fullmatch(name):
            raise ValueError('expected a crawl\'s name, with its year and week, such as "CC-MAIN-2024-10"')
        return name and name.upper()

    @field_validator("crawl_files", mode="before")
    @classmethod
    def _spell_share(cls, value: object) -> object:
        if isinstance(value, str) and re.fullmatch("[0-9]{1,15}", value):
            value = int(value)
        if value is None or (type(value) is int and 0 < value < 2**53):
            return value
        share = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%", str(value))
        if not share or not 0 < Decimal(share[1]) <= 100:
            raise ValueError('expected a number of files, such as 100, or a share of them, such as "0.5%"')
        return f"{Decimal(share[1]).normalize():f}%"

    @field_validator("date", mode="before")
    @classmethod
    def _spell_date(cls, value: object) -> str:
        text = str(value)  # TOML reads an unquoted 20240801 as a number, and 2024-08-01 as a date
        if text != "latest":
            try:
                day = datetime.date.fromisoformat(text)
            except ValueError:
                day = None
            if day is None or text not in (f"{day:%Y%m%d}", f"{day:%Y-%m-%d}"):
                raise ValueError('expected "latest", or a date such as "20240801" or "2024-08-01"')
        return text

    @field_validator("templates")
    @classmethod
    def _sort_rules(cls, rules: dict[str, str]) -> dict[str, str]:
        # Where two rules name one template the later wins, and manifests and cache keys don't keep their order.
        return dict(sorted(rules.items()))

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if self.corpus:
            others = [key for key in _NOT_FOR_A_CORPUS if getattr(self, key) != type(self).model_fields[key].default]
            for key in others + ["format"] * (self.format not in (None, "corpus")):
                raise ValueError(f"the documents of a corpus are read as they are, so it takes no {key}")
        elif self.store or self.format == "corpus":
            raise ValueError('give the corpus to read, as corpus = "sha256:…"')
        elif not (self.wiki or self.crawl or self.files):
            raise ValueError('give wiki = "simplewiki", crawl = "CC-MAIN-2024-10" or files = ["a/path", "or://a/url"]')
        return self

    @model_validator(mode="after")
    def _is_one_crawl(self) -> Self:
        if self.crawl_files and not self.crawl:
            raise ValueError('crawl_files chooses among the files of a crawl: give crawl = "CC-MAIN-2024-10" too')
        if self.crawl and (self.wiki or self.date != "latest"):
            raise ValueError("a crawl takes no wiki and no date: give a wiki a [[source]] of its own")
        if self.crawl_files and not all(file.path.startswith("sha256:") for file in self.files):  # as in a manifest
            raise ValueError("crawl_files can't choose among the files that a recipe lists: take out one of the keys")
        return self

    @model_validator(mode="after")
    def _adds_new_fields(self) -> Self:
        taken = set(self.keep or ())
        for each in self.filters:
            for name in sorted(taken.intersection(each.adds())):
                raise ValueError(f"the filter {each.use} would replace the field {name!r} in metadata: rename one")
            taken.update(each.adds())
        return self

    def may_be_code(self, edition: int) -> bool:
        """Whether its files decide that. A key that only data has says that they aren't, even with its default."""
        return edition >= editions.SOURCE_FILES and not self.format and self.model_fields_set.isdisjoint(_DATA_KEYS)

    @property
    def names_text_field(self) -> bool:
        """Whether the recipe sets it, if only to its default. That chooses the text of a record with messages too."""
        return "text_field" in self.model_fields_set

    @property
    def needs(self) -> dict[str, int]:
        """The keys that it sets and edition 1 lacks, each with the first edition that has it."""
        keys = {key: since for key, since in editions.KEYS_SINCE.items() if getattr(self, key) not in _AS_IN_EDITION_1}
        since = editions.FORMATS_SINCE.get(str(self.format))
        return keys | ({f'format = "{self.format}"': since} if since else {})


class CorpusSettings(Settings):
    """The `[corpus]` section: the rules for the documents of all sources."""

    min_chars: int = Field(1, ge=0, lt=2**53, strict=True)
    """Drop a document with fewer characters."""
    max_chars: Positive | None = None
    """Drop a document with more characters."""
    include_titles: Annotated[tuple[str, ...], LISTED] = ()
    """Keep only titles that match one of these shell patterns, in every source."""
    exclude_titles: Annotated[tuple[str, ...], LISTED] = ()
    """Drop titles that match one of these, such as `"List of *"`."""
    dedup: Literal["none", "exact", "near"] = "exact"
    """Which duplicates are dropped, across all sources."""
    similarity: float = added(0.75, ge=0.5, le=0.95, strict=True)
    """With `dedup = "near"`, the share of five-word runs that near-duplicates have in common, from 0.5 to 0.95."""
    paragraph_copies: Positive | None = added(None)
    """Keep the first so many copies of each paragraph, and cut the rest out of their documents."""
    validation: float = Field(0.0, ge=0, lt=1, strict=True)
    """The fraction held out as the `validation` split, chosen by hash."""
    decontaminate: Annotated[tuple[EvaluationSettings, ...], LISTED] = ()
    """Evaluation files. A document that repeats a passage of one is dropped."""
    exclude: Annotated[tuple[FileSettings, ...], LISTED] = added(())
    """Files that list the ids, URLs or text hashes to take down."""

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        if self.max_chars is not None and self.max_chars < self.min_chars:
            raise ValueError("max_chars is below min_chars, so no document could be kept")
        return self

    @model_validator(mode="after")
    def _similarity_has_a_use(self) -> Self:
        if "similarity" in self.model_fields_set and self.dedup != "near":
            raise ValueError('similarity is that of near-duplicates: set dedup = "near", or take it out')
        return self


class ShardSettings(Settings):
    """The `[shards]` section: how the tokens are written."""

    size: ByteSize = Field(64 * 2**20, le=2**30)
    """The text in a shard, up to 1 GiB. With a `crawl`, the default is 256 MiB."""
    eos: StrictBool | str = True
    """What follows each document: `true` for the tokenizer's EOS token, a token's text, or `false`."""
    bos: StrictBool | str = False
    """What precedes each document, written like `eos`."""
    max_unknown: float | None = Field(None, ge=0, le=1, strict=True)
    """Stop if the tokenizer loses more than this fraction. By default 0.01; before edition 3, 0.5."""
    lossy_template: StrictBool = added(False)
    """Go on where the chat template leaves out an assistant's words, such as its reasoning or its tool calls."""

    @field_validator("eos", "bos", mode="before")
    @classmethod
    def _is_token(cls, value: object) -> object:
        if not isinstance(value, bool | str):
            raise ValueError("expected a token's text, or true or false")
        return value


def _known_edition(edition: int) -> int:
    if not editions.FIRST <= edition <= editions.NEWEST:
        raise PydanticCustomError("unknown_edition", f"this release has the editions 1 to {editions.NEWEST}")
    return edition


class Recipe(Settings):
    """Everything that decides what a build makes."""

    name: str = "dataset"
    """The ref that a build moves. A recipe file's default is its own stem."""
    folder: str = "."
    """Where relative paths start, itself relative to the recipe file."""
    edition: Annotated[int, Field(strict=True), AfterValidator(_known_edition)] = editions.NEWEST
    """Which corrections and defaults apply. Naming one keeps the result the same in later releases."""
    source: Annotated[tuple[SourceSettings, ...], LISTED] = Field(min_length=1)
    """What is read. Write `[[source]]` several times to mix corpora."""
    corpus: CorpusSettings = Field(default_factory=CorpusSettings)
    """Which documents are kept."""
    tokenizer: TokenizerSettings = Field(default_factory=TrainSettings)
    """A tokenizer to train, or with `from`, one to import."""
    shards: ShardSettings = Field(default_factory=ShardSettings, validate_default=True)
    """How the tokens are written."""

    @field_validator("edition", mode="before")
    @classmethod
    def _none_is_newest(cls, edition: object) -> object:
        return editions.NEWEST if edition is None else edition

    @field_validator("shards")
    @classmethod
    def _suit_a_crawl(cls, shards: ShardSettings, info: ValidationInfo) -> ShardSettings:
        if "size" not in shards.model_fields_set and any(source.crawl for source in info.data.get("source", ())):
            return shards.model_copy(update={"size": _CRAWL_SHARD_BYTES})
        return shards

    @property
    def code_files(self) -> tuple[str, ...]:
        """The files of the filters that run a user's code, each once."""
        return tuple(dict.fromkeys(file for source in self.source for each in source.filters if (file := each.code)))

    @property
    def filter_files(self) -> tuple[str, ...]:
        """The files that the filters declare as their inputs, each once."""
        return tuple(dict.fromkeys(file for source in self.source for each in source.filters for file in each.files))

    @property
    def has_metadata(self) -> bool:
        """Whether the corpus has the column `metadata`."""
        return any(source.keep or any(each.adds() for each in source.filters) for source in self.source)

    @property
    def is_old_rerun(self) -> bool:
        """Whether it is of an edition from before the guards, and names only stored files, as a manifest's does."""
        files = [*(file for source in self.source for file in source.files), *self.corpus.exclude]
        is_stored = all(source.files for source in self.source) and all(f.path.startswith("sha256:") for f in files)
        return is_stored and self.edition < editions.GUARDS

    @model_validator(mode="after")
    def _edition_has_its_keys(self) -> Self:
        for key, since in (need for source in self.source for need in source.needs.items()):
            if self.edition < since:
                raise ValueError(f"source.{key} needs edition {since}, but the edition is set to {self.edition}")
        newer = {
            "source.corpus": any(each.corpus for each in self.source),
            "source.crawl": any(each.crawl for each in self.source),
            "corpus.paragraph_copies": self.corpus.paragraph_copies,
        }
        for key in (key for key, is_set in newer.items() if is_set and self.edition < _FORMAT_3):
            raise ValueError(f"{key} needs edition {_FORMAT_3}, but the edition is set to {self.edition}")
        return self

    @property
    def max_unknown(self) -> float:
        """`shards.max_unknown`, or else its default in this edition."""
        given = self.shards.max_unknown
        return float(editions.default_in(self.edition, "max_unknown")) if given is None else given
