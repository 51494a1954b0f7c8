"""Existing tokenizers, from a path, the hub or a REF: importing, hashing and telling them apart."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.diff import TokenizerDiff, diff_bundles
from veritok._tokenizer.importing import bundle_of, conflicts
from veritok._tokenizer.sources import HUB_PREFIX, PAIR, TokenizerFiles, read_hub, read_path
from veritok._tokenizer.templates import with_template_text
from veritok._util.text import slug
from veritok.configs.loading import explain
from veritok.configs.tokenizer import CommonSettings, ImportSettings
from veritok.errors import InputError, IntegrityError, NotFoundError
from veritok.storage import refs
from veritok.storage.digests import expected_digest, parse_digest, short
from veritok.storage.leases import shared_lease
from veritok.storage.manifests import TokenizerManifest, read_manifest
from veritok.storage.opening import locate
from veritok.storage.refs import Ref, RefOrFolder, unpack
from veritok.storage.store import Store, StoreLike
from veritok.tasks.train import find_files, import_files, import_ref

S = TypeVar("S", bound=CommonSettings)


@dataclass(frozen=True)
class TokenizerSummary:
    """What identifies a tokenizer."""

    digest: str
    vocab_size: int
    """Read from the vocabulary itself, added tokens included."""
    roles: dict[str, str]
    vocab_hash: str | None
    """For BPE, the SHA-256 of `vocab.json`: the user's own file if there was one, or else the one `fetch` writes."""
    merges_hash: str | None
    """The same for `merges.txt`."""
    name: str | None = None
    """The ref that was pointed at the tokenizer."""
    has_chat_template: bool = False


def import_tokenizer(
    source: RefOrFolder, store: StoreLike = None, *, name: str | None = None, **options: Any
) -> TokenizerSummary:
    """Store a tokenizer from a path, `hf:org/name[/subfolder][@revision]` or a REF, and point a ref at it.

    `options` are the keys that a recipe's `[tokenizer]` section may have beside `from`.
    """
    source, store = unpack(source, store)
    settings = settings_from(ImportSettings, {"from": os.fspath(source)} | options)
    name = refs.check_name(name or _default_name(settings.source))
    target = Store.open(store)
    found = find_files(settings.source, Path())
    with moving_refs(target, [name]) as point:
        bundle = import_files(target, found, settings) if found else import_ref(target, settings, Path())
        point(name, bundle.digest)
    return summarize(bundle, found, name)


def hash_tokenizer(source: str | os.PathLike[str], *, expect: Ref | None = None, **options: Any) -> TokenizerSummary:
    """What `import_tokenizer` would give for a folder, a file or a model on the hub, without storing anything.

    With `expect`, raises `IntegrityError` unless that is the digest, and all the folder's files agree with it.
    """
    expected = None if expect is None else expected_digest(unpack(getattr(expect, "tokenizer", None) or expect)[0])
    settings = settings_from(ImportSettings, {"from": os.fspath(source)} | options)
    found = (
        read_hub(settings.source) if settings.source.startswith(HUB_PREFIX) else read_path(Path(source).expanduser())
    )
    bundle = bundle_of(found, settings)
    if expected:
        if bundle.digest != expected:
            raise IntegrityError(f"{settings.source} holds the tokenizer {bundle.digest}, not {expected}")
        if contradictions := conflicts(found, bundle):
            raise IntegrityError(f"{settings.source} may load as another tokenizer: {'; '.join(contradictions)}")
    return summarize(bundle, found)


def summarize(
    bundle: TokenizerBundle, found: TokenizerFiles | None = None, name: str | None = None
) -> TokenizerSummary:
    """A tokenizer's identity. `found` are the files that it came from, if they are at hand."""
    files = bundle.engine.extra_files() | dict(found.files if found else {})
    vocab, merges = (hashlib.sha256(files[name]).hexdigest() if name in files else None for name in PAIR)
    roles, has_template = dict(bundle.manifest.roles), bool(bundle.manifest.chat_templates)
    return TokenizerSummary(bundle.digest, bundle.vocabulary.size, roles, vocab, merges, name, has_template)


def _default_name(source: str) -> str:
    """`tokenizer-` and the name of the model or its folder. The prefix keeps it from moving a dataset's ref."""
    if digest := parse_digest(source):
        return f"tokenizer-{short(digest)}"
    path = Path(source.partition("@")[0].removeprefix(HUB_PREFIX)) if source.startswith(HUB_PREFIX) else Path(source)
    path = Path(os.path.abspath(path))
    return slug(
        f"tokenizer-{path.parent.name if path.name in ('tokenizer.json', 'tokenizer.model', *PAIR) else path.name}"
    )


def open_tokenizer(source: str, store: StoreLike) -> TokenizerBundle:
    """The tokenizer under a REF, at a path or on the hub. Nothing is stored.

    A word that is both a ref and a folder means the ref, so that `diff gpt2 ./gpt2` compares two things.
    """
    settings = settings_from(ImportSettings, {"from": source})
    if refs.name_in(source) and os.path.exists(source):
        opened = Store.open(store)
        with suppress(NotFoundError):
            return TokenizerBundle.load(opened, refs.resolve(opened, source))
    if found := find_files(source, Path()):
        return bundle_of(found, settings)
    try:
        return TokenizerBundle.load(*locate(source, store))
    except NotFoundError as error:
        raise NotFoundError(f"there is no file or folder {source}, and {error}") from error


def diff_tokenizers(a: str, b: str, store: StoreLike = None) -> TokenizerDiff:
    """Compare two tokenizers, each a path, a model on the hub or a REF."""
    return diff_bundles(open_tokenizer(a, store), open_tokenizer(b, store))


@contextmanager
def moving_refs(store: Store, names: Sequence[str]) -> Iterator[Callable[[str, str], None]]:
    """Yield a function that points one of `names` at a digest. Until the block ends, `gc` frees nothing.

    A store that can't be written, or a name that belongs to a dataset, is refused before any work is done.
    """
    for name in names:
        _check_free(store, refs.head(store, name))
    with shared_lease(store, f"storing {', '.join(names)}") as lease:

        def point(name: str, digest: str) -> None:
            lease.confirm()
            refs.set_ref(store, name, digest, lambda last: _check_free(store, last))

        yield point


def _check_free(store: Store, last: refs.RefEntry | None) -> None:
    """Moving a dataset's ref would break those who read it, and let `gc` free its shards."""
    if last is None or last.target is None:
        return
    with suppress(IntegrityError):  # storing it again is how a damaged tokenizer is healed
        manifest = read_manifest(store, last.target)
        if not isinstance(manifest, TokenizerManifest):
            raise InputError(f"{last.name} names a {manifest.kind} in {store}: give the tokenizer another name")


def settings_from(kind: type[S], options: Mapping[str, Any]) -> S:
    """Faults are worded as they are for a recipe's `[tokenizer]` section."""
    section = {key: _plain(value) for key, value in options.items()}
    try:
        return with_template_text(kind.model_validate(section), Path())
    except ValidationError as error:
        faults = error.errors()
        for fault in faults:
            fault["loc"] = ("tokenizer", *fault["loc"])
        raise InputError(explain(faults, {"tokenizer": section})) from None


def _plain(value: object) -> object:
    """The schema is strict, and wouldn't take NumPy's integers."""
    return int(value) if isinstance(value, Integral) and not isinstance(value, bool) else value
