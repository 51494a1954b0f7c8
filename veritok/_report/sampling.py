"""A look at the data: random documents that were kept, or that one step dropped or cut."""

import secrets
from dataclasses import dataclass, replace
from random import Random

from veritok._reader.copies import Copies, NoLedgerError
from veritok._report.documents import KeptDocuments, SampledDocument, cut_counts
from veritok._util.arguments import whole_number
from veritok._util.release import require_whole
from veritok.errors import InputError
from veritok.storage.artifacts import Artifact, manifests_of
from veritok.storage.leaves import REPEATS
from veritok.storage.manifests import CorpusManifest
from veritok.storage.opening import locate
from veritok.storage.refs import RefOrFolder, unpack
from veritok.storage.store import StoreLike

MAX_DOCUMENTS = 10_000

_SHARDS = 8
_COUNTED_ROWS = 2_000_000
"""Counting copies reads all of the ledger, which takes too long beyond this."""


@dataclass(frozen=True)
class Sample:
    """The fields are the keys of `veritok sample --json`."""

    digest: str
    seed: int
    population: int
    """How many documents there are of the kind that was asked for."""
    documents: tuple[SampledDocument, ...]
    notes: tuple[str, ...]
    """What isn't shown, and why."""


def sample(
    ref: RefOrFolder,
    store: StoreLike = None,
    *,
    n: int = 5,
    source: str | None = None,
    dropped: str | None = None,
    seed: int | None = None,
    run_code: bool = False,
) -> Sample:
    """Draw random documents from a few shards or units of a corpus or dataset. The store is only read.

    Args:
        ref: A name, a digest, a unique digest prefix, or a fetched folder.
        store: A folder or a URL. By default `VERITOK_STORE`, or else `./veritok-store`.
        n: How many to draw, up to 10,000.
        source: Draw only from this source.
        dropped: Draw from what was dropped or cut for this reason, such as a filter's name. Its text is derived again
            from the raw files. No excluded text is given, and no address that the recipe masks.
        seed: Repeats an earlier draw.
        run_code: Run the recipe's python filters where the text depends on them, with all your rights.
    """
    ref, store = unpack(ref, store)
    n = whole_number("n", n, 1, MAX_DOCUMENTS + 1)
    seed = secrets.randbelow(10**6) if seed is None else whole_number("seed", seed, 0)
    artifact = Artifact.read(*locate(ref, store))
    corpus = artifact.require_corpus(f"{ref} is a tokenizer, which has no documents: name a dataset or a corpus")
    chosen = {number: each for number, each in enumerate(corpus.sources) if source in (None, each.name)}
    if not chosen:
        raise InputError(f"{ref} has no source {source!r}, only {', '.join(each.name for each in corpus.sources)}")
    if dropped is None:
        population = sum(each.counts.documents for each in chosen.values())
        documents, notes = _kept(artifact, corpus, source, n, Random(seed))
        return Sample(artifact.digest, seed, population, tuple(documents), tuple(notes))

    counts = [part for each in chosen.values() for part in (each.counts.dropped, cut_counts(each))]
    if not (population := sum(part.get(dropped, 0) for part in counts)):
        reasons = ", ".join(sorted({reason for part in counts for reason in part}))
        others = f"the reasons are {reasons}" if reasons else "nor for any other"
        raise InputError(f"nothing in {source or ref} was dropped or cut for the reason {dropped!r}; {others}")
    require_whole("show what was dropped")
    from veritok._report.derived import Derivation  # kept documents need none of the builder's steps
    from veritok._report.removed import Removed

    with Derivation(artifact, corpus, run_code) as derivation:
        removed = Removed(derivation, list(chosen), dropped, Random(seed))
        documents = removed.sample(n)
    return Sample(artifact.digest, seed, population, tuple(documents), tuple(dict.fromkeys(removed.notes)))


def _kept(
    artifact: Artifact, corpus: CorpusManifest, source: str | None, count: int, chance: Random
) -> tuple[list[SampledDocument], list[str]]:
    kept = KeptDocuments(artifact, corpus)
    documents = [each for part in kept.draw(chance, source, count, _SHARDS).items() for each in kept.read(*part)]
    chance.shuffle(documents)
    notes = [] if kept.has_text else ["This copy has no text, so it was decoded from the tokens, and has no URLs."]
    corpora = [corpus, *manifests_of(artifact.held_ancestors(), CorpusManifest).values()]
    if sum(each.ledger.size for each in corpora if not each.counts.dropped.keys().isdisjoint(REPEATS)) > _COUNTED_ROWS:
        return documents, [*notes, "Copies aren't counted, as the ledger is large: `veritok prove --id` does that."]
    names = [each.id for each in documents]
    try:
        copies = Copies(artifact.store, corpus, names).of(names).tolist()
    except NoLedgerError as error:
        return documents, [*notes, f"Copies aren't counted: {error}."]
    return [replace(each, copies=own) for each, own in zip(documents, copies, strict=True)], notes
