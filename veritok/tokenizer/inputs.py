"""What the tokenizer commands take as input: a tokenizer from anywhere, and text from files or a stored corpus."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from veritok.configs.tokenizer import ImportSettings
from veritok.errors import InputError, NotFoundError
from veritok.storage import refs
from veritok.storage.manifests import CorpusManifest, DatasetManifest, read_manifest
from veritok.storage.store import Store, StoreLike
from veritok.tasks.tokenizer import TokenizerBundle, importing

TextSource = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""UTF-8 text files, or one REF of a corpus or dataset."""


def open_tokenizer(source: str, store: StoreLike) -> TokenizerBundle:
    """The tokenizer at a path, on the hub or under a REF. Nothing is stored."""
    settings = ImportSettings(source=source)
    if found := importing.find_files(source, Path()):
        return importing.bundle_of(found, settings)
    return importing.import_ref(Store.open(store), settings, Path())


def find_text(source: TextSource, store: Store) -> list[Path] | CorpusManifest:
    """The files or the corpus that `source` names. A file wins over a ref of the same name."""
    names = [os.fspath(name) for name in ([source] if isinstance(source, str | os.PathLike) else source)]
    missing = [name for name in names if not Path(name).is_file()]
    if names and not missing:
        return [Path(name) for name in names]
    if len(names) != 1:
        raise InputError(f"{missing[0]} is not a file" if missing else "no text was given")
    try:
        manifest = read_manifest(store, refs.resolve(store, names[0]))
    except NotFoundError as error:
        raise NotFoundError(f"{names[0]} is not a file, and {error}") from error
    if isinstance(manifest, DatasetManifest):
        return store.get_record(manifest.corpus, CorpusManifest)
    if not isinstance(manifest, CorpusManifest):
        raise InputError(f"{names[0]} is a {manifest.kind}, which holds no text")
    return manifest


def read_lines(path: Path) -> Iterator[str]:
    """A text file's lines, each with its newline. Only U+000A ends a line."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    yield line.decode()
                except UnicodeDecodeError as error:
                    raise InputError(f"line {number} of {path} is not UTF-8 text: {error.reason}") from None
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
