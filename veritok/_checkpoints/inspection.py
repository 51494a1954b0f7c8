"""What `verify` checks of a checkpoint itself: its parents, its receipts' datasets, and its stored files."""

from dataclasses import dataclass, field

from veritok._verify.inspection import Problem
from veritok._verify.rows import require
from veritok.errors import InputError, IntegrityError
from veritok.storage.checkpoints import CheckpointManifest, SealedFile, with_parents
from veritok.storage.digests import digest_of
from veritok.storage.manifests import DatasetManifest, read_manifest
from veritok.storage.store import Store


@dataclass
class CheckpointInspection:
    """Collects the problems of a checkpoint, and goes on past each."""

    store: Store
    problems: list[Problem] = field(default_factory=list)
    objects: int = 0
    datasets: dict[str, DatasetManifest | None] = field(default_factory=dict)
    """None where the manifest is at fault."""

    def lineage(self, digest: str, manifest: CheckpointManifest) -> None:
        last = manifest
        try:
            for each, last in with_parents(self.store, digest, manifest):
                self._checkpoint(each, last)
        except IntegrityError as error:
            self.problems.append(Problem.of(error, "parent checkpoint", last.parent))

    def stored_files(self, files: dict[str, SealedFile]) -> None:
        for name, file in files.items():
            try:
                size = sum(map(len, self.store.stream(file.digest)))
                require(size == file.size, f"it has {size} bytes, and is listed with {file.size}")
            except IntegrityError as error:
                self.problems.append(Problem.of(error, f"file {name}", file.digest))
            self.objects += 1

    def _checkpoint(self, digest: str, manifest: CheckpointManifest) -> None:
        self.objects += 1
        untrue = [] if digest_of(manifest.canonical()) == digest else ["it is not in canonical form"]
        for receipt in manifest.receipts:
            dataset = self._dataset(receipt.dataset)
            if dataset and (receipt.tokenizer, receipt.chain) != (dataset.tokenizer, dataset.chain):
                untrue.append(f"the receipt of {receipt.who} names a tokenizer or chain root that isn't its dataset's")
        self.problems += [Problem("false", "checkpoint manifest", digest, text) for text in dict.fromkeys(untrue)]

    def _dataset(self, digest: str) -> DatasetManifest | None:
        if digest not in self.datasets:
            self.datasets[digest] = None
            try:
                manifest = read_manifest(self.store, digest)
                if not isinstance(manifest, DatasetManifest):
                    raise IntegrityError(f"it is a {manifest.kind}")
                self.datasets[digest] = manifest
            except (IntegrityError, InputError) as error:
                self.problems.append(Problem.of(error, "dataset of a receipt", digest))
        return self.datasets[digest]
