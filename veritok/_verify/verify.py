"""Checking that an artifact is what its digest says, without running any step again, and signing one that is."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from veritok._artifacts.fetching import check_folder
from veritok._artifacts.folders import FolderCheck
from veritok._checkpoints.stubs import STUB, read_stub
from veritok._checkpoints.weights import check_weights
from veritok._reader.export import check_export, is_export
from veritok._util.threads import map_ahead
from veritok._verify.inspection import THREADS, Runner, inspect
from veritok._verify.jobs import Problem
from veritok._verify.proofs import refuse_chain_root
from veritok._verify.rows import require
from veritok.errors import (
    DamagedObjectError,
    InputError,
    IntegrityError,
    MissingObjectError,
    NotFoundError,
    UnsupportedError,
)
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import expected_digest, parse_digest
from veritok.storage.manifests import read_manifest
from veritok.storage.opening import is_fetched_store, locate, locate_in_store
from veritok.storage.refs import Ref, RefOrFolder, unpack
from veritok.storage.runs import signature_journal
from veritok.storage.signing import KeyLike, check_envelopes, key_id, load_private_key, load_public_key, sign_artifact
from veritok.storage.store import OBJECTS, Store, StoreLike, object_key

_OWN_CLAIM = "whether this is the artifact that you meant: the digest is the folder's own claim (give --expect)"

_NO_TEXT = "this copy leaves out the text, which is the corpus's own rows: verify it in a store that has them"


@dataclass(frozen=True)
class Verification:
    """What `verify` found. The fields are keys of `veritok verify --json`."""

    digest: str
    kind: str | None
    """None if the manifest itself is missing or damaged."""
    roots: dict[str, str]
    objects: int
    """How many were looked for, apart from those left out on purpose."""
    problems: tuple[Problem, ...]
    unchecked: tuple[str, ...] = ()
    history: int | None = None
    """For a name, how many entries its history has."""
    signed_by: str | None = None
    set_aside: tuple[str, ...] = ()
    obstacle: str | None = None
    """Which of the artifact's own rows or files couldn't be checked, and how to check them."""

    @property
    def ok(self) -> bool:
        return not (self.problems or self.obstacle)


@dataclass(frozen=True)
class Signature:
    """What `sign` signed. `is_new` is false if the store had this very signature."""

    digest: str
    name: str | None
    key_id: str
    is_new: bool


class VerificationError(IntegrityError):
    """An artifact failed `verify`. `report.problems` names every object at fault."""

    def __init__(self, report: Verification) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        first, *others = self.report.problems
        return f"{self.report.digest} failed verification: {first}" + (f" (and {len(others)} more)" if others else "")


class UncheckedError(UnsupportedError):
    """`verify` found no fault, but couldn't check all of an artifact's own rows or files. It carries the `report`."""

    def __init__(self, report: Verification) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return f"{self.report.digest} was not verified: {self.report.obstacle}"


def verify(
    ref: RefOrFolder,
    store: StoreLike = None,
    *,
    key: KeyLike | None = None,
    expect: Ref | None = None,
    complete: bool = False,
    repair: bool = False,
    files: str | os.PathLike[str] | None = None,
) -> Verification:
    """Rehash every object of an artifact or a fetched folder, and recompute its roots and counts from the rows.

    Raises `IntegrityError` if anything is amiss, and otherwise `UnsupportedError` if some of the artifact's own rows
    or files couldn't be checked. Both carry the report.

    `key` demands a signature by that public key, and `expect` demands that digest. A copy may say that it left out the
    raw files or the text that a dataset was made from: they are then listed as `unchecked`, or with `complete`, as
    missing. `repair` moves the store's damaged objects aside, for the next build to make again. Of a checkpoint, its
    parents and datasets are verified too, and `files` is a folder of weights to hold to it. A folder that `Trainer` or
    `Loader` sealed says which checkpoint it is, so it can be the `ref` itself.
    """
    ref, store = unpack(ref, store)
    public_key = None if key is None else load_public_key(key)
    expected = None if expect is None else expected_digest(unpack(expect)[0])
    if is_sealed := _is_sealed_folder(ref, store, has_files=files is not None):
        ref, files = read_stub(Path(ref).expanduser()).digest(), files or ref
    if os.path.isdir(os.path.expanduser(ref)) and is_export(ref) and _means_folder(ref, store):
        if public_key or repair or complete or files is not None:
            raise InputError("an export holds no signatures or sources, and can't be repaired: give only --expect")
        return _verify_export(ref, expected, store)
    source, digest = locate(ref, store, may_be_absent=True)
    in_folder = is_fetched_store(source)
    if in_folder and (public_key or repair):
        raise InputError("a fetched folder holds no signatures and can't be repaired: check it against its digest")
    if expected and expected != digest:
        with suppress(IntegrityError):
            refuse_chain_root(read_manifest(source, digest), expected)
        raise IntegrityError(f"{os.fspath(ref)} is {digest}, not the expected {expected}")

    report = _inspect(source, digest, complete=complete, files=files)
    name = None if in_folder else refs.name_asked(os.fspath(ref), digest)
    if in_folder:
        report = _with_folder(report, source.backend.url, trusted=bool(expected or parse_digest(os.fspath(ref))))
    if is_sealed and not (expected or public_key):
        report = replace(report, unchecked=(*report.unchecked, _OWN_CLAIM))
    if name:
        report = _with_history(report, source, name)
    if public_key:
        try:
            check_envelopes(signature_journal(source, digest), public_key, digest, name)
            report = replace(report, signed_by=key_id(public_key))
        except IntegrityError as error:
            report = _with_problems(report, [Problem("false", "signature", None, str(error))])
    if repair:
        report = replace(report, set_aside=_set_damaged_aside(source))
    return _judged(report)


def verify_complete(store: Store, digest: str, runner: Runner) -> Verification:
    """As `verify` with `complete`, on the caller's runner, whose workers must be able to read the store."""
    return _judged(_inspect(store, digest, complete=True, runner=runner))


def sign(ref: Ref, store: StoreLike = None, *, key: KeyLike, files: str | os.PathLike[str] | None = None) -> Signature:
    """Attach signed provenance to an artifact, whose digest stays as it is.

    Given a name, or a result that has one, this signs the name too.

    `key` is the path of a private key from `keygen`, or the bytes of that file. The artifact is verified first, and
    nothing is signed unless it passes. So a checkpoint whose weights the store doesn't hold needs them as `files`.
    """
    secret = load_private_key(key)
    opened, digest = locate_in_store(*unpack(ref, store), "signatures")
    verify(ref, opened, expect=digest, files=files)
    name = refs.name_asked(ref, digest)
    return Signature(digest, name, key_id(secret.verify_key), sign_artifact(opened, digest, name, secret))


def _judged(report: Verification) -> Verification:
    if report.problems:
        raise VerificationError(report)
    if report.obstacle:
        raise UncheckedError(report)
    return report


def _means_folder(ref: str | os.PathLike[str], store: StoreLike) -> bool:
    """As for a fetched folder, a word that is both a REF and a folder means the REF."""
    if not isinstance(ref, str) or os.sep in ref:
        return True
    with suppress(NotFoundError):
        refs.resolve(Store.open(store), ref)
        return False
    return not parse_digest(ref)


def _is_sealed_folder(ref: str | os.PathLike[str], store: StoreLike, has_files: bool) -> bool:
    """A checkpoint and its folder often share a name, and checking only the store's copy would pass for both."""
    if not os.path.isfile(Path(os.path.expanduser(ref), STUB)):
        return False
    if not (is_folder := _means_folder(ref, store)) and not has_files:
        raise InputError(f"{ref} is both a REF and a model's folder: give ./{ref}, or add --files {ref}")
    return is_folder


def _verify_export(folder: str | os.PathLike[str], expected: str | None, store: StoreLike) -> Verification:
    record, check = check_export(folder, expected, store)
    files = len(record.files) + sum(len(split.files) for split in record.splits.values())
    report = Verification(record.dataset, "export", {}, files, tuple(_file_problems(check)), check.unchecked)
    return _judged(replace(report, obstacle=check.obstacle))


def _inspect(
    store: Store,
    digest: str,
    *,
    complete: bool,
    files: str | os.PathLike[str] | None = None,
    runner: Runner | None = None,
) -> Verification:
    try:
        artifact = Artifact.read(store, digest)
    except (MissingObjectError, DamagedObjectError) as error:
        return Verification(digest, None, {}, 1, (Problem.of(error, "manifest", digest),))
    check, with_weights = check_weights(artifact, files, complete=complete)
    found = inspect(artifact, runner, complete=complete, with_weights=with_weights)
    lacks_own_text = artifact.kind == "corpus" and "text" in found.left_out.values()
    return Verification(
        digest=digest,
        kind=artifact.kind,
        roots=artifact.manifest.roots(),
        objects=check.files + len(found.objects) - len(found.left_out),
        problems=(*_file_problems(check), *sorted(found.problems)),
        unchecked=(*check.unchecked, *found.unchecked),
        obstacle=_NO_TEXT if lacks_own_text else check.obstacle,
    )


def _with_history(report: Verification, store: Store, name: str) -> Verification:
    try:
        targets = [entry.target for entry in refs.history(store, name)]
        require(report.digest in targets, f"no entry of it names {report.digest}")
        return replace(report, history=len(targets))
    except IntegrityError as error:
        return _with_problems(report, [Problem("false", f"history of {name}", None, str(error))])


def _with_folder(report: Verification, folder: str, trusted: bool) -> Verification:
    if not trusted:
        report = replace(report, unchecked=(*report.unchecked, _OWN_CLAIM))
    try:
        check = check_folder(folder, report.digest)
        found = list(_file_problems(check))
        report = replace(report, unchecked=(*check.unchecked, *report.unchecked), obstacle=check.obstacle)
    except IntegrityError as error:
        found = [Problem.of(error, "folder", None)]
    # A bad shard has been reported as an object already, under its file's name.
    named = {problem.message.partition(": ")[0] for problem in report.problems}
    return _with_problems(report, (new for new in found if new.what not in named))


def _file_problems(check: FolderCheck) -> Iterator[Problem]:
    yield from (Problem("damaged", name, None, "the file was changed") for name in check.changed)
    yield from (Problem("missing", name, None, "the file is missing") for name in check.missing)
    yield from (Problem("false", name, None, "the file is no part of the artifact") for name in check.extra)


def _with_problems(report: Verification, problems: Iterable[Problem]) -> Verification:
    return replace(report, problems=(*report.problems, *problems))


def _set_damaged_aside(store: Store) -> tuple[str, ...]:
    """Rehash every object in the store, move those that fail to `damaged/`, and return their digests.

    A step whose output has gone is run again, so the next build heals the store.

    One artifact's objects would not do: a damaged manifest hides what it names, and a build also reuses the outputs
    of earlier steps, which no manifest names.
    """
    keys = {listed.key: parse_digest(listed.key.rpartition("/")[2]) for listed in store.backend.list(OBJECTS)}
    digests = sorted(digest for key, digest in keys.items() if digest and key == object_key(digest))
    return tuple(compress(digests, map_ahead(store.set_aside_if_damaged, digests, THREADS)))
