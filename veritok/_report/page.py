"""One self-contained HTML page about a dataset, corpus or checkpoint."""

import json
import os
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pyarrow.compute as pc

from veritok._artifacts.card import licenses
from veritok._checkpoints.history import TrainingHistory
from veritok._checkpoints.model_card import checking_commands, readings
from veritok._report.derived import Derivation
from veritok._report.description import as_toml, in_order
from veritok._report.figures import Histogram, bars, token_facts
from veritok._report.filtering import MASK, filter_facts
from veritok._report.origins import origins
from veritok._report.scores import paragraph_facts, score_charts
from veritok._util.arguments import output_path
from veritok._util.files import replace_file, writing
from veritok._util.text import plural, printable
from veritok.configs.loading import UnknownSettingError, load_recipe
from veritok.errors import InputError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import short
from veritok.storage.manifests import CorpusManifest, TemplateCounts, corpus_shards, ledger_shards
from veritok.storage.opening import locate
from veritok.storage.parquet.tables import INDEX, LEDGER, TableFile, tokens_by_source
from veritok.storage.refs import RefOrFolder, unpack
from veritok.storage.store import Store, StoreLike
from veritok.tasks.curate.verdicts import EXCLUDED

_TEMPLATES = 12
_DROPPED_EXAMPLES = 3
_LEDGER_SHARDS = 4
_INDEXES = 100


@dataclass(frozen=True)
class WrittenReport:
    """Where the page about an artifact was written."""

    digest: str
    path: Path


def write_report(
    ref: RefOrFolder, output: str | os.PathLike[str] | None = None, store: StoreLike = None
) -> WrittenReport:
    """Write the page about an artifact to `output`, by default `report-<start of the digest>.html`."""
    ref, store = unpack(ref, store)
    source, digest = locate(ref, store)
    path = output_path(f"report-{short(digest)}.html" if output is None else output)
    if path.is_dir():
        raise InputError(f"{path} is a folder: give a file, such as {path / 'report.html'}")
    name = os.fspath(ref)
    artifact = Artifact.read(source, digest)
    render = _checkpoint_page if artifact.kind == "checkpoint" else _data_page
    page = render(artifact, name if refs.name_in(name) else short(digest))
    with writing(path):
        replace_file(path, [page.encode()])
    return WrittenReport(digest, path)


def _data_page(artifact: Artifact, name: str) -> str:
    store, digest, dataset = artifact.store, artifact.digest, artifact.dataset
    corpus = artifact.require_corpus(f"{name} is a tokenizer, which has no documents: name a dataset or a corpus")
    sizes, first_id = _text_sizes(store, corpus)
    tokens = tokens_by_source(store, dataset, corpus) if dataset else None
    templates = sum(map(Counter, store.get_record(corpus.templates, TemplateCounts).sources.values()), Counter[str]())
    return _template("page.html").render(
        name=name,
        digest=digest,
        kind=artifact.kind,
        dataset=dataset,
        corpus=corpus,
        sources=list(zip(corpus.sources, licenses(corpus), strict=True)),
        raw_bytes=sum(file.size for source in corpus.sources for file in source.files),
        dropped=bars(corpus.counts.dropped, len(corpus.counts.dropped)),
        dropped_examples=_dropped_examples(store, corpus),
        **_curation(artifact, corpus),
        origins=origins(artifact, corpus, tokens),
        tokens_by_source=tokens,
        sizes=sizes,
        tokens=token_facts(store, dataset, corpus) if dataset else None,
        templates=bars(templates, _TEMPLATES),
        recipe=as_toml(in_order(artifact.recipe(is_abridged=True))).split("\n"),
        commands=_commands(digest, first_id if dataset else None),
    )


def _curation(artifact: Artifact, corpus: CorpusManifest) -> dict[str, list[Any]]:
    try:
        recipe = load_recipe(artifact.recipe(is_abridged=True))
    except UnknownSettingError:  # a later release's; the funnel still gives each step's count
        return {"filters": [], "scores": [], "paragraphs": []}
    with Derivation(artifact, corpus) as derivation:
        return {
            "filters": list(filter_facts(artifact.store, recipe, corpus)),
            "scores": list(score_charts(derivation, recipe)),
            "paragraphs": list(paragraph_facts(derivation, recipe)),
        }


def _checkpoint_page(artifact: Artifact, name: str) -> str:
    training, digest = TrainingHistory(artifact), artifact.digest
    return _template("checkpoint.html").render(
        name=name,
        digest=digest,
        manifest=training.manifest,
        notes={key: json.dumps(value, ensure_ascii=False) for key, value in training.manifest.notes.items()},
        summary=training.summary(),
        readings=readings(training),
        commands=checking_commands(digest),
    )


def _shown(value: object) -> object:
    """Every value passes through here on its way into the page. What a macro returns has done so already."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("veritok._report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=_shown,
    )
    environment.filters |= {"short": short, "plural": plural, "number": "{:,}".format, "percent": "{:.1%}".format}
    return environment.get_template(name)


def _text_sizes(store: Store, corpus: CorpusManifest) -> tuple[Histogram, str | None]:
    """The sizes of the documents in every n-th shard, and the id of the first."""
    sizes, first_id, shards = Histogram(), None, corpus_shards(store, corpus)
    for shard in shards[:: len(shards) // _INDEXES + 1]:
        index = TableFile(store, shard.index, INDEX).read(["id", "text_bytes"])
        sizes.add(index["text_bytes"].to_numpy())
        first_id = first_id or next(iter(index["id"][:1].to_pylist()), None)
    return sizes, first_id


def _dropped_examples(store: Store, corpus: CorpusManifest) -> dict[str, list[str]]:
    """For each reason, the first titles (or ids) in the start of the ledger. A fetched folder may have no ledger."""
    examples: dict[str, list[str]] = {reason: [] for reason in corpus.counts.dropped}
    for shard in ledger_shards(store, corpus)[:_LEDGER_SHARDS]:
        if store.has(shard.data):
            ledger = TableFile(store, shard.data, LEDGER).read(["id", "title", "reason"])
            for reason, names in examples.items():
                rows = ledger.filter(pc.equal(ledger["reason"], reason))[: _DROPPED_EXAMPLES - len(names)]
                names += [MASK.mask_label(row["title"] or row["id"]) for row in rows.to_pylist() if reason != EXCLUDED]
    return examples


def _commands(digest: str, document: str | None) -> dict[str, list[str]]:
    """By purpose. They don't name the store, whose path or URL may be private."""
    commands = {
        "Rehash every object, and recompute the roots from the rows": [f"veritok verify {digest}"],
        "Run a sample of the steps again, from the raw bytes": [f"veritok audit {digest} --sample 8"],
    }
    if document and MASK.mask_label(document) == document:
        commands["Prove that one document is in it, and check the proof offline"] = [
            f"veritok prove {digest} --id {shlex.quote(document)} > proof.json",
            f"veritok check-proof proof.json --dataset {digest}",
        ]
    return commands
