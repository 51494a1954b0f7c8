"""What a store keeps beside an artifact, outside its digest: signatures, and records of when and how it was made."""

from collections.abc import Iterable
from platform import machine, node, python_version, system
from typing import Literal, Self

from pydantic import Field

from veritok._util.batches import batches
from veritok._util.models import added
from veritok._util.release import installed_version, release
from veritok.storage.digests import Digest, hex_of
from veritok.storage.journal import Journal, now
from veritok.storage.records import Count, Record
from veritok.storage.store import Store

RUNS = "runs"
SIGNATURES = "signatures"

CORE_LIBRARIES = ("fastokens", "jinja2", "pyarrow", "sentencepiece", "tokenizers", "zstandard")
"""Those that can shape the bytes of any output. A format or a filter names its own."""

_OPEN_SITES = tuple(
    f"{scheme}://{host}/" for scheme in ("http", "https") for host in ("dumps.wikimedia.org", "data.commoncrawl.org")
)
"""Anyone can download what these serve. Any other URL may be internal."""
_HUB = "hf://"
_INPUTS_IN_A_RECORD = 10_000


def library_versions(names: Iterable[str]) -> dict[str, str]:
    """Of those that are installed, which in the client is not all."""
    return {name: version for name in sorted(names) if (version := installed_version(name))}


class RunRecord(Record):
    """When, where and from what an artifact was made. It is the builder's word, which no digest covers."""

    kind: Literal["run"] = "run"
    format: Literal[1, 3] = 1
    """3 if it has `public`."""
    time: str = Field(default_factory=now)
    release: str = Field(default_factory=release)
    python: str = Field(default_factory=python_version)
    platform: str = Field(default_factory=lambda: f"{system()} {machine()}")
    host: str = Field(default_factory=node)
    """Empty in a copy."""
    libraries: dict[str, str] = Field(default_factory=lambda: library_versions(CORE_LIBRARIES))
    runner: str | None = None
    workers: Count | None = None
    seconds: float | None = None
    origins: dict[str, str] = {}
    """Where each input came from: its digest, and its path or URL without credentials."""
    files: dict[str, Digest] = {}
    """The files that a tokenizer was imported from, by name. They stay in the store as long as the tokenizer does."""
    public: tuple[Digest, ...] = added(())
    """The inputs that the build found open to anyone: shipped files, dumps, and open datasets and models on the hub."""

    @property
    def public_inputs(self) -> set[str]:
        return {*self.public, *(digest for digest, url in self.origins.items() if url.startswith(_OPEN_SITES))}

    def published(self) -> Self:
        """The record as a copy holds it. A public file may have come from a folder or a mirror that is not."""
        public = set(self.public)
        origins = {
            digest: url
            for digest, url in self.origins.items()
            if url.startswith(_OPEN_SITES) or (url.startswith(_HUB) and digest in public)
        }
        return self.model_copy(update={"host": "", "origins": origins})


def add_run(store: Store, digest: str, record: RunRecord) -> None:
    """Append to an artifact's run records. A run of many inputs takes several, which differ only in those."""
    journal, public = run_journal(store, digest), set(record.public)
    inputs = dict.fromkeys([*record.origins, *record.public])
    for own in list(batches(inputs, _INPUTS_IN_A_RECORD, lambda _: 1)) or [[]]:
        origins = {file: record.origins[file] for file in own if file in record.origins}
        part = record.model_copy(update={"origins": origins, "public": tuple(sorted(public.intersection(own)))})
        journal.append(part.canonical())


def read_runs(store: Store, digest: str) -> list[RunRecord]:
    """An artifact's run records, oldest first."""
    return [RunRecord.parse(data, f"a run record of {digest}") for data in run_journal(store, digest).read_all()]


def run_journal(store: Store, digest: str) -> Journal:
    """Each entry is one `RunRecord`."""
    return Journal(store.backend, f"{RUNS}/{hex_of(digest)}")


def signature_journal(store: Store, digest: str) -> Journal:
    """Each entry is one DSSE envelope."""
    return Journal(store.backend, f"{SIGNATURES}/{hex_of(digest)}")
