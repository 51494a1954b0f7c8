"""From a REF to a verdict: passed, failed, or not verified."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from veritok._audit import upstream as upstreams
from veritok._audit.receipts import audit_checkpoint
from veritok._audit.report import Audit, AuditError, Mismatch, MismatchFound, NotVerifiedError
from veritok._audit.scratch import scratch_store
from veritok._audit.spot import audit_sample
from veritok._audit.subject import Subject
from veritok._audit.versions import other_libraries, unknown_steps
from veritok._audit.withheld import left_out, with_raw_files
from veritok._curation.filters.python import FilterDiedError
from veritok._formats.faults import UnpackLimitError
from veritok._util.workers import default_workers
from veritok.errors import InputError, IntegrityError, UnsupportedError
from veritok.flows import orchestration
from veritok.flows.compute import Compute
from veritok.flows.requests import unasked_code
from veritok.storage.artifacts import Artifact, held_corpus
from veritok.storage.manifests import CheckpointManifest, CorpusManifest, read_manifest
from veritok.storage.opening import locate_in_store
from veritok.storage.refs import Ref, unpack
from veritok.storage.shared_table import SharedTable
from veritok.storage.store import Store, StoreLike
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Scheduler

_HOW_MUCH = "say how much to audit: either --sample N, for N units drawn at random, or --all"


@dataclass(frozen=True)
class _Request:
    sample: int | None
    """None for all."""
    seed: str | int | None
    raw: str | os.PathLike[str] | None
    upstream: bool
    mirror: str | None
    scratch: str | None
    run_code: bool
    compute: Compute
    progress: Progress | None


def audit(
    ref: Ref,
    store: StoreLike = None,
    *,
    sample: int | None = None,
    all: bool = False,
    seed: str | int | None = None,
    raw: str | os.PathLike[str] | None = None,
    upstream: bool = False,
    mirror: str | None = None,
    workers: int | None = None,
    dask: str | None = None,
    slurm: int | None = None,
    scratch: str | None = None,
    prefect: bool | None = None,
    run_code: bool = False,
    progress: Progress | None = None,
) -> Audit:
    """Run a dataset's or corpus's steps again from its raw bytes, and compare. The store is only read.

    Of a checkpoint, every receipt is derived again, and then, with `sample` or `all`, each dataset is audited.

    Raises `IntegrityError` on a mismatch, and `UnsupportedError` if this installation or this copy can't tell. Both
    carry the report.

    Args:
        ref: A name, a digest or a unique digest prefix.
        store: A folder or a URL. By default `VERITOK_STORE`, or else `./veritok-store`.
        sample: Derive this many units again, drawn at random.
        all: Redo everything instead, duplicates and training included.
        seed: Repeats an earlier draw. One that the builder could have known makes the sample worthless.
        raw: A store, or a folder of files under any names, that has the raw files which this copy leaves out. Or the
            store of the corpus that it was derived from.
        upstream: Also compare the raw files with those that a mirror publishes. A source that can't be looked up
            there leaves the artifact not verified.
        mirror: That mirror, by default Wikimedia's or Common Crawl's. Giving one implies `upstream`.
        workers: How many processes to use. By default, one a core.
        dask: The address of a Dask cluster to run on.
        slurm: How many Slurm jobs to run in.
        scratch: A folder or S3 URL to work in, which Dask's workers must share. By default the temporary folder.
            A full audit that was interrupted goes on from what it left there, so nobody else may write to it.
        prefect: Whether a full audit runs as a Prefect flow. By default it does if a configured API answers.
        run_code: Run the builder's python filters, with all your rights. Without it, they make the audit stop.
        progress: Is told how far the audit has come.
    """
    ref, store = unpack(ref, store)
    _check_arguments(sample, all, seed, bool(dask or slurm), scratch)
    published, digest = locate_in_store(ref, store, "raw files", may_be_absent=True)
    upstream = upstream or bool(mirror)
    compute = Compute(workers, dask, slurm, prefect)
    request = _Request(sample, seed, raw, upstream, mirror, scratch, run_code, compute, progress)
    if isinstance(sealed := read_manifest(published, digest), CheckpointManifest) and (sample or all):
        each = partial(_audit_data, request, published)
        return audit_checkpoint(published, digest, sealed, "all" if all else "sample", each)
    if isinstance(sealed, CheckpointManifest) and not (upstream or raw):
        return audit_checkpoint(published, digest, sealed, "receipts", None)
    if not (sample or all):
        raise InputError(_HOW_MUCH)
    return _audit_data(request, published, digest, ref)


def _audit_data(request: _Request, published: Store, digest: str, ref: str | None = None) -> Audit:
    """A corpus or dataset, and with `all` the corpora that it was derived from."""
    report, corpus = _audit_one(request, published, digest, ref), Artifact.read(published, digest).corpus
    ancestors = corpus.ancestors if corpus else []
    if request.sample:
        report.unchecked += (f"that the corpus {each} came from its sources, which takes --all" for each in ancestors)
    else:
        report.parents = [_audit_ancestor(request, published, each) for each in ancestors]
        report.rest_on(report.parents)
    return report


def _audit_ancestor(request: _Request, published: Store, digest: str) -> Audit:
    """It is looked for only where the auditor has said."""
    stores = [published, *([Store.open(request.raw)] if request.raw else [])]
    if not (store := next((each for each in stores if held_corpus(each, digest)), None)):
        obstacle = (
            f"the parent corpus {digest} is not in this store with its ledger. Give --raw with a store that has it, "
            "or first `veritok copy` it into this one"
        )
        return Audit(digest, "corpus", "all", roots={}, caveats=[], verdict="not verified", obstacle=obstacle)
    try:
        return _audit_one(request, store, digest)
    except (AuditError, NotVerifiedError) as error:
        return error.report


def _audit_one(request: _Request, published: Store, digest: str, ref: str | None = None) -> Audit:
    artifact, sample = Artifact.read(published, digest), request.sample
    if not (corpus := artifact.corpus):
        raise InputError(
            f"{ref or digest} is a tokenizer, whose digest says nothing of its making: audit a dataset that uses it"
        )
    report = Audit(artifact.digest, artifact.kind, "sample" if sample else "all", artifact.manifest.roots(), caveats=[])

    loans, unfound = SharedTable(), None
    if request.raw:
        published, unfound = with_raw_files(published, corpus, request.raw, loans)
        artifact = replace(artifact, store=published)
    with _judging(report, artifact):
        subject = _admit(artifact, corpus, report, request.run_code, unfound)
        unconfirmed = upstreams.check_upstream(subject, request.mirror, report) if request.upstream else None
    compute, threads = _share_out(request.compute, sample)
    with (
        scratch_store(request.scratch, published, subject.inputs, None if sample else digest, loans) as own,
        compute.start(request.progress) as runner,
        _judging(report, artifact),
    ):
        runner.warm_up()
        if sample:
            seed = secrets.token_hex(8) if request.seed is None else str(request.seed)
            with _re_executing():
                audit_sample(subject, Scheduler(own, runner), report, sample, seed, threads)
        else:
            from veritok._audit.rebuild import audit_all  # a sample needs neither the pipeline nor `verify`

            work = _re_executing()(partial(audit_all, subject, own, report))
            if compute.is_flow_if_reachable():
                orchestration.deployed.audit(digest, str(published), caller=(work, runner))
            else:
                work(runner)
        if unconfirmed:  # only now, as a mismatch outranks it
            raise UnsupportedError(unconfirmed)
    return report


def _admit(
    artifact: Artifact, corpus: CorpusManifest, report: Audit, run_code: bool, unfound: dict[str, str] | None
) -> Subject:
    """Note the recipe's caveats, and raise `UnsupportedError` if this installation or this copy can't judge it."""
    obstacle = unknown_steps(corpus, artifact.dataset)
    try:
        subject = Subject.of(artifact, corpus)
    except (MismatchFound, UnsupportedError):
        if obstacle:  # another release's recipe may well be unreadable here
            raise UnsupportedError(obstacle) from None
        raise
    report.caveats += subject.caveats()
    report.caveats += (upstreams.unconfirmed(source) for source in subject.recipe.source if not source.corpus)
    if obstacle := obstacle or left_out(artifact, unfound):
        raise UnsupportedError(obstacle)
    if derived := [each.settings.name for each in subject.inherited if each]:
        report.checked.append(f"that the raw files of {', '.join(map(str, derived))} are a parent corpus's shards")
    report.caveats += [*subject.header_caveats(), *(subject.parent_caveats() if report.mode == "sample" else ())]
    if subject.recipe.code_files and not run_code:
        raise UnsupportedError(unasked_code(subject.recipe.code_files, artifact.store))
    return subject


def _share_out(compute: Compute, sample: int | None) -> tuple[Compute, int]:
    """No more processes than units, and how many threads each unit gets: a small sample still uses every core."""
    cores = compute.workers or default_workers()
    if compute.dask or compute.slurm or not sample or sample >= cores:
        return compute, 1
    return replace(compute, workers=sample), cores // sample


@contextmanager
def _re_executing() -> Iterator[None]:
    try:
        yield
    except (UnpackLimitError, FilterDiedError) as error:
        raise UnsupportedError(str(error)) from None
    except InputError as error:  # the input is the artifact's own, and it claims to have been built from it
        raise MismatchFound(Mismatch(step="recipe", message=f"it can't be built: {error}")) from None


def _check_arguments(sample: int | None, all: bool, seed: object, is_cluster: bool, scratch: str | None) -> None:
    if sample is not None and all:
        raise InputError(_HOW_MUCH)
    if sample is not None and sample < 1:
        raise InputError(f"a sample has 1 unit or more, not {sample}")
    if all and seed is not None:
        raise InputError("--seed repeats a sample, and --all draws none")
    if is_cluster and not scratch:
        raise InputError("a cluster's workers must share their results: give --scratch, an S3 URL or a folder")


@contextmanager
def _judging(report: Audit, artifact: Artifact) -> Iterator[None]:
    """Turn what ends an audit early into its verdict."""
    try:
        yield
    except UnsupportedError as error:
        report.verdict, report.obstacle = "not verified", str(error)
        raise NotVerifiedError(report) from None
    except (MismatchFound, IntegrityError) as error:
        found = error.mismatch if isinstance(error, MismatchFound) else Mismatch(step="verify", message=str(error))
        report.mismatch, report.chances = found, {}
        shaped = {
            "extract": artifact.corpus,
            "curate": artifact.corpus,
            "train": artifact.dataset,
            "tokenize": artifact.dataset,
        }
        if (manifest := shaped.get(found.step)) and (advice := other_libraries(manifest.libraries)):
            report.verdict, report.obstacle = "not verified", advice
            raise NotVerifiedError(report) from None
        report.verdict = "failed"
        raise AuditError(report) from None
