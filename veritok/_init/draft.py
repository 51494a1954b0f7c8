"""Writing a first recipe for some files, a wiki or a crawl. A user's text enters it only through `_toml`."""

import glob
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path, PurePath

from veritok._formats.base import SniffOptions
from veritok._formats.conversations import SIDE_FIELDS, USUAL_FIELDS
from veritok._formats.survey import CRAWL_FORMATS, WEB_FORMATS, field_names, label_field
from veritok._init import presets
from veritok._init.file_groups import FileGroup, find_sources, is_wiki
from veritok._init.presets import Preset
from veritok._init.web_filters import web_filters
from veritok._util.text import UNPRINTABLE, slug
from veritok._util.urls import redact, scheme_of, split_query
from veritok.configs.editions import NEWEST
from veritok.configs.formats import WIKI_FORMATS
from veritok.configs.loading import SCHEMA, load_recipe, parse_toml
from veritok.configs.recipe import CRAWL_NAME
from veritok.errors import InputError
from veritok.flows.sample_build import SampleBuild, temporary_scheduler
from veritok.storage.manifests import CorpusManifest, corpus_shards
from veritok.storage.opening import open_folder
from veritok.storage.parquet.tables import CORPUS, TableFile
from veritok.storage.store import Store
from veritok.tasks.download.stage import SideFiles, locate_sources

log = logging.getLogger(__name__)

_SAMPLE_BYTES, _WEB_SAMPLE_BYTES = 2**20, 2**23  # a page is mostly markup
_MAX_TEXTS = 1000
_MAX_OFFERED = 12
_ESCAPES = {code: f"\\u{code:04x}" for code in UNPRINTABLE}

_MARKDOWN = 'markup = "markdown"  # marks headings and lists, and keeps tables; the default is "plain"'
_VALIDATION = "# validation = 0.01  # holds out this fraction of the documents"
_TOKENIZER = 'vocab_size = 32000  # to import a tokenizer instead, write: from = "hf:org/name"'
_CHAT_TOKENIZER = 'from = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"  # name the model that you will fine-tune'
_CORPUS = "corpus"
"""Stands for the format of a fetched corpus."""


@dataclass
class _DraftSource:
    name: str
    format: str
    lines: list[str]
    texts: Sequence[str] = ()
    """Some of its documents, if any were read."""
    language: str = ""
    """That of its wiki."""
    has_urls: bool = False
    has_conversations: bool = False


def draft_recipe(
    words: Sequence[str],
    folder: Path,
    *,
    format: str | None = None,
    encoding: str | None = None,
    preset: str | None = None,
    language: str | None = None,
) -> str:
    """The text of a recipe that will lie in `folder`. Files on this machine are tried on a sample first.

    `preset` names a published recipe, and `language` the language to write it for. No model is downloaded.
    """
    published, code = presets.chosen(preset, language)
    if not words:
        raise InputError("give files, a folder or a wiki's name, as in: veritok init notes.jsonl")
    given = {key: value for key, value in (("format", format), ("encoding", encoding)) if value is not None}
    sniff_options = SniffOptions(
        **load_recipe({"source": {"files": ["-"], **given}}).source[0].model_dump(include=set(given))
    )
    crawls = [word for word in words if CRAWL_NAME.fullmatch(word) and not os.path.lexists(word)]
    paths = [word for word in words if not is_wiki(word) and word not in crawls]
    wikis = [_wiki_source(word) for word in dict.fromkeys(words) if is_wiki(word)]
    try:
        as_in_a_build = dict.fromkeys(["may_be_pages", "is_guarded"], True) | {"may_be_code": not format}
        found = find_sources(paths, sniff_options.model_copy(update=as_in_a_build), log.warning)
        from_files = [
            _corpus_source(each.paths[0], folder) if each.is_corpus else _file_source(each, folder, given)
            for each in found
        ]
    except InputError as error:  # the advice is worded for a recipe, and there is none yet
        if key := re.search(r"set (format|encoding)", str(error)):
            raise InputError(f"{error} (init takes it as --{key[1]})") from None
        raise
    named = dict.fromkeys(map(str.upper, crawls))
    _name_apart(sources := from_files + wikis + [_crawl_source(crawl, format or "wet") for crawl in named])
    for source in sources:
        source.lines += _preset_lines(source, published, code) if published else _filter_lines(source)
    return _text(sources, published)


def _text(sources: Sequence[_DraftSource], preset: Preset | None = None) -> str:
    lines = [
        f"#:schema {SCHEMA.absolute().as_uri()}",
        "",
        *([*preset.notes, ""] if preset else []),
        f"name = {_toml(_ref_name(sources))}  # the ref that a build moves",
        f"edition = {NEWEST}  # keeps the result the same in later releases",
    ]
    for source in sources:
        if source.format == _CORPUS:
            lines += ["", "[[source]]"]
        else:
            lines += ["", "[[source]]", f"name = {_toml(source.name)}"] if len(sources) > 1 else ["", "[source]"]
        lines += source.lines
    formats = {source.format for source in sources}
    lines += ["", "[corpus]"]
    if preset:
        lines += preset.corpus
    else:
        if formats.issubset({*WIKI_FORMATS, *CRAWL_FORMATS}):
            lines.append("min_chars = 50  # drops pages with next to no text")
        lines.append(
            f'dedup = "{"exact" if formats.isdisjoint(CRAWL_FORMATS) else "near"}"  # "none", "exact" or "near"'
        )
    lines += [] if formats == {_CORPUS} else [_VALIDATION]
    tokenizer = _CHAT_TOKENIZER if any(source.has_conversations for source in sources) else _TOKENIZER
    return "\n".join([*lines, "", "[tokenizer]", tokenizer, ""])


def _ref_name(sources: Sequence[_DraftSource]) -> str:
    """A fetched folder is often named after its ref, which a build from it must not move."""
    return "mix" if len(sources) > 1 else sources[0].name + "-derived" * (sources[0].format == _CORPUS)


def _preset_lines(source: _DraftSource, preset: Preset, code: str | None) -> list[str]:
    if source.format == "code":
        raise InputError(f"{source.name} is a program's source, and a preset keeps only prose: leave one of them out")
    if source.has_conversations:
        raise InputError(f"{source.name} holds conversations, and a preset is for web pages: leave one of them out")
    language = presets.language_of(source.name, preset, code, source.language, source.texts)
    return [line.translate(_ESCAPES) for line in preset.filters(language)]


def _filter_lines(source: _DraftSource) -> list[str]:
    """Records with URLs may be a crawl that has been filtered already, so they are only offered filters."""
    if source.has_conversations or (source.format not in WEB_FORMATS and not source.has_urls):
        return []
    lines = ["filters = [", *(f"  {line}" for line in web_filters(source.texts)), "]"]
    return lines if source.format in WEB_FORMATS else [f"# {line}" for line in lines]


def _wiki_source(wiki: str) -> _DraftSource:
    date = 'date = "latest"  # or one dump, such as "20240801"'
    language = wiki.rpartition("wik")[0].partition("_")[0].replace("simple", "en")
    return _DraftSource(wiki[:64], "mediawiki", [f"wiki = {_toml(wiki)}", date, _MARKDOWN], language=language)


def _crawl_source(crawl: str, format: str) -> _DraftSource:
    """None of it is read."""
    load_recipe({"source": {"crawl": crawl, "format": format}})
    lines = [
        f"crawl = {_toml(crawl)}",
        f'format = {_toml(format)}  # "wet" is its plain text, and "warc" its pages',
        'crawl_files = 10  # or a share, such as "1%"; without this line all are read, which is terabytes',
    ]
    return _DraftSource(crawl, format, lines)


def _corpus_source(path: str, folder: Path) -> _DraftSource:
    spelt = _from(folder, path)
    spelt = spelt if "/" in spelt else f"./{spelt}"  # a bare word could be taken for a ref
    line = f"corpus = {_toml(spelt)}  # its documents keep their ids and their split"
    store, corpus = open_folder(path)
    has_conversations = store.get_record(corpus, CorpusManifest).has_conversations
    return _DraftSource(
        _name_from(path), _CORPUS, [line], _texts_in(store, corpus), has_conversations=has_conversations
    )


def _file_source(found: FileGroup, folder: Path, given: dict[str, str]) -> _DraftSource:
    first = found.surveys[0]
    file_type, site = first.file_type, first.file_type.site
    entries = ({key: _toml(value) for key, value in entry.items()} for entry in _entries(found, folder))
    files = [
        "{{ path = {path}, name = {name} }}".format(**each) if "name" in each else each["path"] for each in entries
    ]
    lines = [*_array("files", files, f"read as {file_type.format}")]
    lines += _array("members", list(map(_toml, found.members)), "the files to read in it") if found.members else []
    lines += (f"{key} = {_toml(value)}" for key, value in given.items())
    source = _DraftSource(
        _name_from(site.database if site and site.database else found.paths[0]), file_type.format, lines
    )
    if file_type.format == "code":
        lines += [] if "format" in given else ['format = "code"  # each source file is a document, byte for byte']
        lines.append('on_error = "drop"  # the ledger will list files that are not UTF-8')
    elif site:
        lines.append(_MARKDOWN)
        source.language = site.language
    elif first.text:
        lines += _field_lines(found)
    source.has_conversations = first.has_conversations
    source.has_urls = bool(label_field(first.records, "url", first.text))
    if any(map(scheme_of, found.paths)):
        values = (record.get(name) for record in first.records for name in first.text)
        source.texts = [page for seen in found.surveys for page in seen.pages] or [str(each) for each in values if each]
    else:
        source.texts = _build_sample(source, _entries(found, Path.cwd()))
    return source


def _entries(found: FileGroup, folder: Path) -> list[dict[str, str]]:
    """A file that is one document has its name as its id, so files of one name are set apart by their paths."""
    if found.surveys[0].file_type.reader.cut == "whole" and len(set(found.names)) < len(found.names):
        # A manifest lists the names, so they leave out the folders that all the paths share.
        parts = [PurePath(redact(path) if scheme_of(path) else os.path.abspath(path)).parts for path in found.paths]
        folders = zip(*(own[:-1] for own in parts), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
        pairs = zip(found.paths, parts, strict=True)
        return [{"path": _from(folder, path), "name": PurePath(*own[shared:]).as_posix()} for path, own in pairs]
    return [{"path": _from(folder, path)} for path in found.paths]


def _field_lines(found: FileGroup) -> Iterator[str]:
    first, records = found.surveys[0], [record for seen in found.surveys for record in seen.records]
    text, names = first.text, field_names(records)
    if first.is_guess:
        log.warning(f"{redact(found.paths[0])}: no field has a usual name, so {text[0][:40]!r} is taken as the text")
    note = "  # a guess: the longest field" if first.is_guess else "  # joined by a blank line" * (len(text) > 1)
    if first.has_conversations:
        note = '  # conversations; "text" would read plain documents' if "text" in names else "  # conversations"
        names = [name for name in names if name not in SIDE_FIELDS | USUAL_FIELDS]
    # A field that is named is read whatever stands beside it, such as a rejected answer.
    if not first.has_conversations or text[0] not in USUAL_FIELDS or "text" in names:
        yield f"text_field = {_toml(text if len(text) > 1 else text[0])}{note}"
    labels = {role: label_field(records, role, text) for role in ("id", "title", "url")}
    for role, name in labels.items():
        if name:
            yield f"{role}_field = {_toml(name)}"
        elif any(role == key.lower().partition(".")[0] for record in records for key in record):
            why = "its values are no unique ids, so records are numbered" if role == "id" else "not used as one"
            yield f'{role}_field = ""  # {why}'
    if others := [name for name in names if name not in (*text, *labels.values())]:
        more = f" ({len(others) - _MAX_OFFERED} more are left out here)" * (len(others) > _MAX_OFFERED)
        yield f"# keep = {_toml(others[:_MAX_OFFERED])}  # other fields, to keep as metadata{more}"
    textless = not first.has_conversations and sum(all(name not in record for name in text) for record in records)
    if broken := textless + sum(seen.broken for seen in found.surveys):
        log.warning(f"{redact(found.paths[0])}: {broken:,} of its first records are broken or lack the text")
        yield 'on_error = "drop"  # some records are broken or lack the text; the ledger will list them'


def _build_sample(source: _DraftSource, files: list[dict[str, str]]) -> list[str]:
    """Raise what a build would, or give some of its texts.

    `files` are its own, spelt from here, as the recipe's folder may not exist yet.
    """
    recipe = load_recipe(parse_toml(_text([source]), "the new recipe"), {"source.files": files})
    budget = _WEB_SAMPLE_BYTES if source.format in WEB_FORMATS else _SAMPLE_BYTES
    with temporary_scheduler() as scheduler:
        located = locate_sources(recipe, scheduler.warn, scheduler.store)
        return _texts_in(scheduler.store, SampleBuild(scheduler, recipe).corpus(located, SideFiles(), [budget]))


def _texts_in(store: Store, corpus: str) -> list[str]:
    """Some from all over a corpus's first shard."""
    shard = corpus_shards(store, store.get_record(corpus, CorpusManifest))[0]
    texts = TableFile(store, shard.data, CORPUS).read(["text"])["text"]
    return [texts[row].as_py() for row in range(0, len(texts), len(texts) // _MAX_TEXTS + 1)]


def _from(folder: Path, path: str) -> str:
    """A path or a glob that was typed here, as a recipe in `folder` must spell it."""
    if re.search("[\ud800-\udfff]", path):
        raise InputError(f"the name {path!r} is not UTF-8, so no recipe can hold it: rename it, or give its folder")
    if scheme_of(path) or Path(path).expanduser().is_absolute():
        return path
    parts = Path(path).parts
    plain = parts if os.path.lexists(path) else tuple(takewhile(lambda part: not glob.has_magic(part), parts))
    start = os.path.realpath(Path(*plain)) if ".." in plain else Path(*plain).absolute()
    relative = Path(os.path.relpath(start, folder.resolve())).as_posix()
    if plain != parts:
        relative = Path(glob.escape(relative), *parts[len(plain) :]).as_posix()
    return f"./{relative}" if scheme_of(relative) or relative.startswith("~") else relative


def _name_from(path: str) -> str:
    """A name that a source and a ref may both have."""
    parts = Path(split_query(path)[0] if scheme_of(path) else os.path.abspath(path)).parts
    last = next((part for part in reversed(parts) if not glob.has_magic(part)), "")
    return slug(last.lstrip(".").partition(".")[0], length=48)


def _name_apart(sources: Sequence[_DraftSource]) -> None:
    counts, taken = Counter(source.name for source in sources), set[str]()
    for source in sources:
        name = f"{source.name[:48]}-{source.format}" if counts[source.name] > 1 else source.name
        numbered = (f"{name}-{number}" if number > 1 else name for number in count(1))
        source.name = next(each for each in numbered if each not in taken)
        taken.add(source.name)


def _array(key: str, items: Sequence[str], note: str) -> list[str]:
    if sum(map(len, items)) < 70 or len(items) == 1:
        return [f"{key} = [{', '.join(items)}]  # {note}"]
    return [f"{key} = [  # {note}", *(f"  {item}," for item in items), "]"]


def _toml(value: str | Sequence[str]) -> str:
    """Strings on one line, in which nothing can end a comment or steer a terminal. JSON's escapes are TOML's too."""
    return json.dumps(value, ensure_ascii=False).translate(_ESCAPES)
