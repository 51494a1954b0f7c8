"""What a model's card and its report say of its training. The card holds no text that a trainer chose."""

from collections import defaultdict
from typing import NamedTuple

from veritok._checkpoints.history import TrainingHistory
from veritok._util.text import plural
from veritok.storage.artifacts import Artifact
from veritok.storage.manifests import CorpusManifest, DatasetManifest
from veritok.storage.opening import locate
from veritok.storage.store import Store, StoreLike


class Read(NamedTuple):
    """So many tokens were read of one split of a dataset, in one mix."""

    dataset: str
    split: str
    sources: str
    tokens: int


def readings(training: TrainingHistory) -> list[Read]:
    """What a model and its parents read, by dataset, split and mix."""
    names = {digest: _source_names(training.store, digest) for digest in training.datasets}
    tokens: dict[tuple[str, str, str], int] = defaultdict(int)
    for segment in training.segments:
        receipt, mix = segment.receipt, segment.receipt.mix
        sources = names[receipt.dataset]
        if mix:
            sources = [f"{name} {mix[name] / sum(mix.values()):.1%}" for name in sources if name in mix]
        tokens[receipt.dataset, receipt.split, ", ".join(sources)] += segment.tokens
    return [Read(*key, count) for key, count in tokens.items()]


def checking_commands(digest: str) -> dict[str, str]:
    """By purpose. They don't name the store, whose path or URL may be private."""
    return {
        "Hold the weights to the seal, and verify its chain": f"veritok verify {digest} --files FOLDER --store STORE",
        "Derive every receipt again, and a sample of the data": f"veritok audit {digest} --sample 8 --store STORE",
        "Ask whether a document was read": f"veritok trace {digest} --id SOURCE:ID --store STORE",
    }


def model_card(ref: str, store: StoreLike = None) -> list[str]:
    """The lines of a section in Markdown."""
    training = TrainingHistory(Artifact.read(*locate(ref, store)))
    digest = training.digest
    lines = ["## Training data", "", f"These weights are sealed as the veritok checkpoint `{digest}`."]
    if parent := training.manifest.parent:
        lines += [f"It goes on from `{parent}`, and has {plural(len(training.checkpoints) - 1, 'parent')} in all."]
    lines += ["The record doesn't say what the weights were trained on before its first checkpoint, if anything."]
    if read := readings(training):
        lines += ["", "| Dataset | Split | Sources | Tokens read |", "|---|---|---|--:|"]
        lines += [f"| `{one.dataset}` | {one.split} | {one.sources} | {one.tokens:,} |" for one in read]
    if any(segment.is_reread for segment in training.segments):
        lines += ["", "Some sequences were read more than once in an epoch. They are counted each time."]
    if gaps := training.gaps():
        lines += ["", "The record is not whole:", "", *(f"- {gap}" for gap in gaps)]
    lines += ["", "A seal is the trainer's claim. To check it against the data:", "", "```sh"]
    for purpose, command in checking_commands(digest).items():
        lines += [f"# {purpose}", command]
    return [*lines, "```"]


def _source_names(store: Store, dataset: str) -> list[str]:
    corpus = store.get_record(store.get_record(dataset, DatasetManifest).corpus, CorpusManifest)
    return [source.name for source in corpus.sources]
