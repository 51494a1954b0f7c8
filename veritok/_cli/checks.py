"""`veritok verify`, `sign` and `audit`."""

from collections.abc import Iterable
from dataclasses import asdict

import veritok
from veritok._audit.report import Audit, AuditError, NotVerifiedError
from veritok._cli.common import JsonOption, RunCodeOption, RunOptions, StoreOption, print_json, quieten_prefect, say
from veritok._cli.progress import show_progress
from veritok._verify.verify import UncheckedError, Verification, VerificationError

_EXIT_CODES = {"passed": 0, "failed": 1, "not verified": 4}
_UNITS_SHOWN = 20


def verify(
    ref: str,
    /,
    *,
    key: str | None = None,
    expect: str | None = None,
    complete: bool = False,
    repair: bool = False,
    files: str | None = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> int:
    """Rehash every object of an artifact, and recompute its roots and counts from the rows.

    This shows that nothing changed since it was published. `audit` shows that it came from its sources.
    If some of the artifact's own rows or files can't be checked, the exit code is 4.

    Example: veritok verify demo --key builder.pub

    Parameters
    ----------
    ref
        A name, a digest, a unique digest prefix, a fetched folder, an export, or a model that `Trainer` saved.
    key
        A public key. Fail unless it signed this artifact, and this name if REF is one.
    expect
        A digest that you trust. Fail unless REF is that artifact.
    complete
        Fail if anything is absent, even from a copy that says that it left it out.
    repair
        Also rehash the rest of the store, and set damaged objects aside for the next build to make again.
    files
        A folder of weights. Fail unless it holds just the files of the checkpoint REF.
    """
    try:
        report = veritok.verify(ref, store, key=key, expect=expect, complete=complete, repair=repair, files=files)
    except (VerificationError, UncheckedError) as error:
        report = error.report
    if json:
        print_json({"ok": report.ok, **asdict(report)})
    elif report.problems:
        _say_failed(report, repair, complete)
    elif report.obstacle:
        say(f"NOT VERIFIED: {report.kind} {report.digest}", f"  {report.obstacle}")
        say(f"  the {report.objects:,} objects that are here match their digests")
        _say_rest(report)
    else:
        _say_passed(report)
    return 1 if report.problems else 4 if report.obstacle else 0


def _say_passed(report: Verification) -> None:
    say(f"OK{', in part' if report.unchecked else ''}: {report.kind} {report.digest}")
    say(f"  {report.objects:,} objects match their digests{', and the rows give the roots' if report.roots else ''}")
    for name, root in report.roots.items():
        say(f"  {name + ' root':<12} {root}")
    if report.history:
        say(f"  the name's history is unbroken, up to entry {report.history}")
    if report.signed_by:
        say(f"  signed by the key {report.signed_by}")
    if report.kind == "checkpoint":
        say("  its receipts are as they were sealed; `veritok audit` derives them again")
    _say_rest(report)


def _say_failed(report: Verification, repaired: bool, complete: bool) -> None:
    say(f"FAILED: {report.kind or 'artifact'} {report.digest}")
    for problem in report.problems:
        say(f"  {problem}")
    _say_rest(report)
    faults = {problem.fault for problem in report.problems if problem.digest}
    if "damaged" in faults and not repaired:
        say("To mend a store of your own, add --repair and then build or copy it again. Fetch a folder again.")
    elif "missing" in faults and complete:
        say("--complete needs a store with every part, which a fetched folder never is. Build or copy it in full.")
    elif faults & {"damaged", "missing"}:
        say("Build, copy or fetch it again to restore what is missing.")


def _say_rest(report: Verification) -> None:
    for note in report.unchecked:
        say(f"  not checked: {note}")
    for digest in report.set_aside:
        say(f"  set aside in damaged/: {digest}")


def sign(
    ref: str, /, *, key: str, files: str | None = None, store: StoreOption = None, json: JsonOption = False
) -> None:
    """Verify an artifact, and attach signed provenance (in-toto, SLSA, DSSE) to it. Its digest stays as it is.

    Example: veritok sign demo --key builder.key && veritok verify demo --key builder.key.pub

    Parameters
    ----------
    ref
        A name, a digest or a unique digest prefix. A name is signed too, and readers who ask by name need that.
    key
        The private key, from `veritok keygen`.
    files
        The folder of a checkpoint's weights, if the store doesn't hold them.
    """
    signature = veritok.sign(ref, store, key=key, files=files)
    if json:
        print_json(signature)
        return
    as_name = f" as {signature.name}" if signature.name else ""
    say(f"{'Signed' if signature.is_new else 'Already signed'} {signature.digest}{as_name}")
    say(f"with the key {signature.key_id}")


def audit(
    ref: str,
    /,
    *,
    sample: int | None = None,
    all: bool = False,
    seed: str | None = None,
    raw: str | None = None,
    upstream: bool = False,
    mirror: str | None = None,
    scratch: str | None = None,
    running: RunOptions = RunOptions(),
    run_code: RunCodeOption = False,
    store: StoreOption = None,
    json: JsonOption = False,
) -> int:
    """Run the steps again from the raw bytes, and compare with what was published. The store is only read.

    Example: veritok audit demo --sample 3

    Parameters
    ----------
    ref
        A name, digest or unique digest prefix. Of a checkpoint, the receipts are derived first, and then its datasets.
    sample
        Derive this many units again, drawn at random.
    all
        Redo everything, duplicates and tokenizer training included.
    seed
        Repeat an earlier draw. A seed that the builder could have known makes the sample worthless.
    raw
        A store, or a folder of files under any names, that has the raw files which this copy leaves out. Or the store
        of the corpus that it was derived from.
    upstream
        Also compare the raw files with those that a mirror publishes. Exit 4 if it lacks a source.
    mirror
        The mirror for --upstream, which it implies. By default Wikimedia's, or Common Crawl's.
    scratch
        A folder or S3 URL to work in, which Dask's workers must share. Default: the temporary folder. An
        interrupted --all goes on from what it left there.
    """
    quieten_prefect()
    try:
        with show_progress() as progress:
            report = veritok.audit(
                ref,
                store,
                sample=sample,
                all=all,
                seed=seed,
                raw=raw,
                upstream=upstream,
                mirror=mirror,
                scratch=scratch,
                run_code=run_code,
                progress=progress,
                **vars(running),
            )
    except (AuditError, NotVerifiedError) as error:
        report = error.report
    if json:
        print_json({"ok": report.ok, **asdict(report)})
    else:
        _say_report(report)
    return _EXIT_CODES[report.verdict]


def _say_report(report: Audit) -> None:
    say(f"{report.verdict.upper()}: {report.kind} {report.digest}")
    others = [*report.datasets, *report.parents]
    is_own = all(other.ok for other in others)
    if not is_own:
        say(f"  the cause is in {'a dataset that it read' if report.datasets else 'a corpus that it came from'}, below")
    if report.obstacle and is_own:
        say(f"  {report.obstacle}")
    if (mismatch := report.mismatch) and is_own:
        say(f"  {mismatch}")
        if mismatch.published is not None:
            say(f"    published:  {mismatch.published}", f"    re-derived: {mismatch.derived}")
    if report.ok and "chain" in report.roots:
        say(f"  chain root {report.roots['chain']}")
    if report.units:
        numbers = ", ".join(str(unit.number) for unit in report.units[:_UNITS_SHOWN])
        more = "…" * (len(report.units) > _UNITS_SHOWN)
        say(f"  drew {len(report.units):,} of {report.total_units:,} units: {numbers}{more}")
        say(f"  to draw the same again: --seed {report.seed}")
    _say_list("Checked", report.checked)
    _say_list("Not checked", report.unchecked)
    if len(report.units) != report.total_units:
        _say_list(
            "The chance of catching forged units, by their share of the bytes and rows",
            (f"{share:>3} forged: at least {chance:.2%}" for share, chance in report.chances.items()),
        )
    _say_list("Re-execution can't vouch for this", report.caveats)
    for other in others:
        say("")
        _say_report(other)


def _say_list(heading: str, items: Iterable[str]) -> None:
    if lines := [f"  - {item}" for item in items]:
        say(f"{heading}:", *lines)
