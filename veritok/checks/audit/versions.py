"""Whether this installation is the one that can judge an artifact, and if not, the line that installs it.

The versions are the builder's word and end up in a command, so anything but a plain version number is left out.
"""

import re
from contextlib import suppress

from veritok.errors import ForbiddenError, IntegrityError
from veritok.storage.manifests import CorpusManifest, DatasetManifest
from veritok.storage.runs import library_versions, read_runs
from veritok.storage.store import Store
from veritok.tasks.step import VERSIONS
from veritok.tasks.wikitext import rules_digest

_VERSION = re.compile(r"[0-9][0-9A-Za-z.+]{0,31}")
_CONTENT_LIBRARIES = ("sentencepiece", "tokenizers")


def other_steps(store: Store, digest: str, corpus: CorpusManifest, dataset: DatasetManifest | None) -> str | None:
    """Steps and rule tables of another release. No comparison with this one's would mean anything."""
    claimed = {*corpus.steps.items(), *(dataset.steps.items() if dataset else ())}
    differences = [
        f"version {version} of the step {stage[:40]} (here: {VERSIONS.get(stage, 'none')})"
        for stage, version in sorted(claimed)
        if VERSIONS.get(stage) != version
    ]
    differences += [
        f"other template rules for {language[:40]!r}"
        for language, rules in corpus.rules.items()
        if not re.fullmatch(r"[A-Za-z0-9-]{0,32}", language) or rules_digest(language) != rules
    ]
    if not differences:
        return None
    release = _release(store, digest)
    advice = f": pip install veritok=={release}" if release else " (no run record names another than this one)"
    return f"it was made with {' and '.join(differences)}. Audit it with the release that built it{advice}"


def other_libraries(dataset: DatasetManifest) -> str | None:
    """Libraries of other versions. They often give the same content, so they matter only once it differs."""
    installed = library_versions(_CONTENT_LIBRARIES)
    pins = [
        f"{name}=={version}"
        for name, version in sorted(dataset.libraries.items())
        if installed.get(name, version) != version and _VERSION.fullmatch(version)
    ]
    if not pins:
        return None
    return (
        f"it differs here, but was made with other library versions. Audit it again after: pip install {' '.join(pins)}"
    )


def _release(store: Store, digest: str) -> str | None:
    own = library_versions(["veritok"])["veritok"]
    with suppress(IntegrityError, ForbiddenError):
        for run in read_runs(store, digest):
            if run.release != own and _VERSION.fullmatch(run.release):
                return run.release
    return None
