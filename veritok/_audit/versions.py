"""Whether this installation can judge an artifact, and if not, how to get one that can.

The versions are the builder's word and end up in a command, so anything but a plain version number is left out.
"""

import re

from veritok._curation.filters import FILTERS
from veritok._wikitext import rules_digest
from veritok.configs.editions import FIRST, NEWEST, version_in
from veritok.configs.formats import FORMATS
from veritok.errors import HOW_TO_UPGRADE
from veritok.storage.manifests import CorpusManifest, DatasetManifest
from veritok.storage.runs import library_versions
from veritok.tasks.step import LIBRARIES

_STEPS = ["download", "extract", "curate", "train", "tokenize", *(f"filter.{name}" for name in FILTERS)]
_NEWEST_STEPS = {name: version_in(NEWEST, name) for name in _STEPS} | {
    f"extract.{name}": 1 for name in [*FORMATS, "archive"]
}
"""The newest version of each step that a manifest may name. A format's corrections raise that of `extract`."""

_VERSION = re.compile(r"[0-9][0-9A-Za-z.+]{0,31}")


def unknown_steps(corpus: CorpusManifest, dataset: DatasetManifest | None) -> str | None:
    """Steps and rule tables that this release doesn't have. No comparison with its own would mean anything."""
    claimed = {*corpus.steps.items(), *(dataset.steps.items() if dataset else ())}
    unknown = [
        f"version {version} of the step {stage[:40]}"
        for stage, version in sorted(claimed)
        if not FIRST <= version <= _NEWEST_STEPS.get(stage, 0)
    ] or [
        f"other template rules for {language[:40]!r}"
        for language, rules in corpus.rules.items()
        if rules_digest(language, corpus.edition) != rules
    ]
    if not unknown:
        return None
    return f"it was made with {' and '.join(unknown)}, which this release doesn't have. {HOW_TO_UPGRADE}"


def other_libraries(libraries: dict[str, str]) -> str | None:
    """Libraries of other versions. They often give the same content, so they matter only once it differs."""
    installed = library_versions(LIBRARIES)
    pins = [
        f"{name}=={version}"
        for name, version in sorted(libraries.items())
        if installed.get(name, version) != version and _VERSION.fullmatch(version)
    ]
    if not pins:
        return None
    return (
        f"it differs here, but was made with other library versions. Audit it again after: pip install {' '.join(pins)}"
    )
