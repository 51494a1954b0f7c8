"""The commands that describe: `ls`, `show`, `log`, `diff` and `report`."""

from collections.abc import Iterator, Mapping
from itertools import islice
from json import dumps
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import veritok
from veritok._artifacts.catalog import Listing
from veritok._checkpoints.history import TrainingSummary
from veritok._checkpoints.model_card import model_card
from veritok._cli.common import JsonOption, StoreOption, print_json, say, say_table
from veritok._report.description import Description, as_toml, rebuilding_recipe
from veritok._util.text import describe_share, format_size, plural
from veritok.errors import InputError
from veritok.storage.digests import short
from veritok.storage.manifests import CheckpointManifest, CorpusManifest, DatasetManifest, TokenizerManifest
from veritok.storage.runs import RunRecord
from veritok.storage.store import Store

if TYPE_CHECKING:
    from veritok._artifacts.diff import BuildDiff, Change, DocumentDiff, Example

_FILES_SHOWN = 100

Fields = Iterator[tuple[str, str]]


def ls(*, store: StoreOption = None, json: JsonOption = False) -> None:
    """List the names in a store, and what each names now.

    Example: veritok ls --store s3://bucket/veritok
    """
    opened = Store.open(store)
    listings = veritok.ls(opened)
    if json:
        print_json(listings)
    elif listings:
        say_table([("NAME", "KIND", "DIGEST", "DOCUMENTS", "TOKENS", "UPDATED"), *map(_row, listings)])
    else:
        say(f"{opened} holds no refs. To make one: veritok build demo")


def show(
    ref: str, /, *, recipe: bool = False, card: bool = False, store: StoreOption = None, json: JsonOption = False
) -> None:
    """Print an artifact's lineage and how it was run. This checks nothing but the manifests' own digests.

    Example: veritok show demo --recipe > again.toml && veritok build again.toml

    Parameters
    ----------
    ref
        A name, a digest, a unique digest prefix, or a fetched folder.
    recipe
        Print a recipe that rebuilds it from the files that the store holds.
    card
        Print a section for a checkpoint's model card, in Markdown.
    """
    if card:
        if recipe or json:
            raise InputError("--card prints Markdown: give it without --recipe and --json")
        say(*model_card(ref, store))
    elif recipe:
        tables = rebuilding_recipe(ref, store)
        if json:
            print_json(tables)
        else:
            say(*as_toml(tables).rstrip().split("\n"))
    elif json:
        print_json(veritok.show(ref, store))
    else:
        say_table(list(_describe(veritok.show(ref, store))))


def log(name: str, /, *, seen: str | None = None, store: StoreOption = None, json: JsonOption = False) -> None:
    """Print a name's history, newest first, after checking that each entry holds the hash of the one before.

    Example: veritok log demo

    Parameters
    ----------
    name
        A ref's name. Elsewhere, NAME@3 is a REF for its entry 3.
    seen
        The hash of an entry that you saw earlier. Fail unless the history still holds it.
    """
    entries = veritok.log(name, store, seen=seen)[::-1]
    if json:
        print_json(entries)
        return
    for entry in entries:
        say(f"{name}@{entry.number}  {entry.time}  {entry.target or 'removed'}", f"  entry hash {entry.hash}")
    say("", "The links hold. A rollback shows only against a head that you already hold; to check for one later:")
    say(f"  veritok log {name} --seen {entries[0].hash}")


def _row(listing: Listing) -> tuple[str, ...]:
    if not listing.digest:
        return listing.name, "unreadable", "-", "-", "-", str(listing.problem)
    counts = ("-" if count is None else f"{count:,}" for count in (listing.documents, listing.tokens))
    kind = f"{listing.kind}{' (partial)' if listing.partial else ''}"
    return listing.name, kind, short(listing.digest), *counts, str(listing.time)


def _describe(found: Description) -> Fields:
    for manifest in reversed(found.manifests.values()):
        yield manifest.kind, getattr(found, manifest.kind, found.digest)
        if manifest.kind == "checkpoint":
            assert found.training
            yield from _checkpoint(manifest, found.training)
        elif manifest.kind == "dataset":
            yield from _dataset(manifest, found.tokens_by_source or {})
        elif manifest.kind == "corpus":
            yield from _corpus(manifest)
        else:
            yield from _tokenizer(manifest)
    for run in found.runs[-1:]:
        yield from _run(run, len({(each.time, each.seconds) for each in found.runs}))  # a large one has several records
    if found.signatures:
        yield "signatures", f"{found.signatures}, not checked: use `veritok verify --key`"


def _checkpoint(checkpoint: CheckpointManifest, training: TrainingSummary) -> Fields:
    for name, file in checkpoint.files.items():
        yield "  file", f"{file.digest} {name} ({format_size(file.size)})"
    *parents, (_, tokens) = training.checkpoints.items()
    yield "  receipts", f"{len(checkpoint.receipts):,}, for {tokens:,} tokens{' since its parent' if parents else ''}"
    for parent, tokens in reversed(parents):
        yield "  parent", f"{parent} ({tokens:,} tokens)"
    for dataset, tokens in training.datasets.items():
        yield "  read", f"{dataset} ({tokens:,} tokens in all)"
    for gap in training.gaps:
        yield "  gap", gap
    for key, value in checkpoint.notes.items():
        yield "  note", f"{key} = {_value(value)}"


def _tokenizer(tokenizer: TokenizerManifest) -> Fields:
    yield "  model", f"{tokenizer.model} ({tokenizer.engine})"
    yield "  roles", _pairs(tokenizer.roles)
    for name, text in tokenizer.chat_templates.items():
        yield "  chat template", f"{name}, of {plural(len(text), 'character')}"


def _corpus(corpus: CorpusManifest) -> Fields:
    for source in corpus.sources:
        yield "  source", f"{source.name}: kept {source.counts.documents:,} of {source.counts.records:,} records"
        for corpus_above in source.parent.lineage if source.parent else ():
            yield "    from corpus", corpus_above
        for file in source.files[:_FILES_SHOWN]:
            limit = "" if file.limit is None else f", the first {file.limit:,} records"
            yield "    file", f"{file.digest} ({format_size(file.size)}{limit})"
        if (more := len(source.files) - _FILES_SHOWN) > 0:
            yield "    file", f"and {more:,} more, which `veritok show --recipe` lists"
        if source.edited:
            yield "    edited", _pairs({name: f"{count:,}" for name, count in source.edited.items()})
        if (cuts := source.cuts).documents:
            yield "    cut", f"repeated_paragraphs {cuts.paragraphs:,}, from {plural(cuts.documents, 'document')}"
    counts = corpus.counts
    yield "  documents", f"{counts.train:,} train, {counts.validation:,} validation, {format_size(counts.text_bytes)}"
    yield "  dropped", _pairs({reason: f"{count:,}" for reason, count in counts.dropped.items()})
    if corpus.partial:
        yield "  partial", "a trial on the first records of its sources"
    for name, tree in ("raw", corpus.raw), ("text", corpus.text), ("ledger", corpus.ledger):
        yield f"  {name} root", tree.root
    yield "  steps", _pairs(corpus.steps)
    if corpus.libraries:
        yield "  libraries", _pairs(corpus.libraries)


def _dataset(dataset: DatasetManifest, by_source: Mapping[str, int]) -> Fields:
    settings = dataset.recipe.get("tokenizer")
    how = "imported" if not isinstance(settings, dict) or "from" in settings else f"{settings.get('type')}, trained"
    yield "  tokens", f"{dataset.token_count:,} as {dataset.id_type}, of which {dataset.unknown_count:,} unknown"
    for source, tokens in by_source.items() if len(by_source) > 1 else ():
        yield "    source", f"{source}: {describe_share(tokens, by_source)}"
    if dataset.has_masks:
        yield "  masks", f"for {plural(dataset.conversation_count, 'conversation')}, by the tokenizer's chat template"
    yield "  vocabulary", f"{dataset.vocab_size:,} ({how})"
    yield "  tokens root", dataset.tokens.root
    yield "  chain root", dataset.chain
    yield "  steps", _pairs(dataset.steps)
    yield "  libraries", _pairs(dataset.libraries)


def _run(run: RunRecord, runs: int) -> Fields:
    yield "run", f"{run.time}, the latest of {runs} (the builder's word: no digest covers it)"
    yield "  release", f"veritok {run.release}, Python {run.python}, {run.platform}"
    yield "  libraries", _pairs(run.libraries)
    if run.runner:
        yield "  runner", f"{run.runner}, workers: {run.workers}, seconds: {run.seconds}"
    for origin in islice(run.origins.values(), _FILES_SHOWN):
        yield "  origin", origin
    if len(run.origins) > _FILES_SHOWN:
        yield "  origin", "and more, which --json lists"


def _pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items()) or "none"


def diff(a: str, b: str, /, *, examples: int = 10, store: StoreOption = None, json: JsonOption = False) -> None:
    """Say what differs between two builds: recipe, documents, tokenizer, and the first step at which they part.

    Example: veritok diff simplewiki@1 simplewiki

    Parameters
    ----------
    a
        The older dataset or corpus: a name, name@N from its history, a digest or prefix, or a fetched folder.
    b
        The newer one.
    examples
        How many added, removed and changed documents to name.
    """
    result = veritok.diff_builds(a, b, store, examples=examples)
    if json:
        print_json(result)
    else:
        say(*_lines(result))


def _lines(result: "BuildDiff") -> Iterator[str]:
    yield from (f"A  {result.a}", f"B  {result.b}", "")
    if result.identical:
        yield "They are identical."
        return
    yield f"They part at the {result.first_step} step." if result.first_step else "Their content is the same."
    if any(change.key.endswith(".corpus") for change in result.recipe):
        yield "  They come from other parent corpora, whose digests are below: diff those to see where they part."
    yield "  " + ", ".join(f"{name} {'same' if same else 'DIFFERS'}" for name, same in result.roots.items())
    for heading, changes in ("Recipe", result.recipe), ("Versions", result.versions):
        if changes:
            yield from ("", f"{heading}")
            yield from (f"  {change.key}: {_value(change.a)} -> {_value(change.b)}" for change in changes)
    if result.counts:
        yield from ("", "Counts")
        yield from map(_count, result.counts)
    yield from _documents(result.documents)
    if result.tokenizer:
        yield from ("", "Tokenizer")
        for difference in result.tokenizer.differences:
            yield f"  {difference.part}: {difference.count:,} changed, such as {difference.examples[0]}"
        if witness := result.tokenizer.witness:
            yield f"  {witness.text!r} encodes as {witness.a} in A, and {witness.b} in B"


def _count(change: "Change") -> str:
    a, b = (value if isinstance(value, int) else 0 for value in (change.a, change.b))
    return f"  {change.key}: {a:,} -> {b:,} ({b - a:+,})"


def _documents(documents: "DocumentDiff") -> Iterator[str]:
    counts = {kind: getattr(documents, kind) for kind in ("added", "removed", "changed", "unchanged")}
    yield from ("", "Documents: " + ", ".join(f"{count:,} {kind}" for kind, count in counts.items()))
    for sign, kind in ("+", "added"), ("-", "removed"), ("~", "changed"):
        examples = getattr(documents.examples, kind)
        yield from (f"  {sign} {_example(example)}" for example in examples)
        if examples and counts[kind] > len(examples):
            yield f"  {sign} and {counts[kind] - len(examples):,} more (--examples N names them)"


def _example(example: "Example") -> str:
    a, b = example.a, example.b
    title = next((version.title for version in (b, a) if version), "")
    line = _value(example.id).strip('"') + (f" {_value(title)}" if title else "")
    if not (a and b):
        return line + (f" (dropped from {'B' if a else 'A'}: {example.reason})" if example.reason else "")
    notes = [
        f"{name}{_value(was)} -> {_value(now)}"
        for name, was, now in (
            ("title ", a.title, b.title),
            ("", a.split, b.split),
            ("bytes ", a.text_bytes, b.text_bytes),
        )
        if was != now
    ]
    return f"{line} ({', '.join(notes) or 'same length'})"


def _value(value: object) -> str:
    text = "unset" if value is None else dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else text[:197] + "..."


def report(
    ref: str,
    /,
    *,
    output: Annotated[str | None, Parameter(name=("--output", "-o"))] = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Describe a dataset, corpus or checkpoint in one HTML page that needs no network.

    Example: veritok report demo -o demo.html

    Parameters
    ----------
    ref
        A name, a digest, a unique digest prefix, or a fetched folder.
    output
        The file to write. Default: report-<start of the digest>.html.
    """
    written = veritok.write_report(ref, output, store)
    if json:
        print_json(written)
    else:
        say(f"Wrote the report on {written.digest}", str(written.path))
