"""The dataset card of a fetched folder. Its header tells `datasets` and the model hub which files make each split.

Programs act on the header, so it is part of the format. The prose may be reworded: its last line numbers the wording,
and a check that meets another number compares only the header, and says so.
"""

import json
import re
from collections.abc import Mapping

from veritok._util.text import printable
from veritok.storage.manifests import SPLITS, CorpusManifest, DatasetManifest

WORDING = 2
"""Raise this with any change to the prose."""

_LAST_LINE = re.compile(rb"\n<!-- veritok card, wording ([0-9]{1,6}) -->\n\Z")
_HEADER_END = b"\n---\n"
_SPDX = re.compile(r"[A-Za-z][A-Za-z0-9.-]*")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~!$]")
# The hub refuses a card that has any other id. Folders are checked against this list, so it can't change.
_HUB_LICENSES = """
    afl-3.0 agpl-3.0 apache-2.0 artistic-2.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0 c-uda cc cc-by-2.0
    cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0
    cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0
    cdla-permissive-2.0 cdla-sharing-1.0 ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 gfdl gpl gpl-2.0 gpl-3.0 isc lgpl
    lgpl-2.1 lgpl-3.0 lgpl-lr lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl odc-by ofl-1.1 openrail osl-3.0 pddl postgresql
    unknown unlicense wtfpl zlib
""".split()  # noqa: SIM905
_NOT_IN_HUB_IDS = re.compile(r"(?:(?<=odc-by)|(?<=odbl)|(?<=pddl)|(?<=gfdl))-1\.[0-3]|-only$|-or-later$")


def licenses(corpus: CorpusManifest) -> list[str | None]:
    """Each source's licence, as its recipe states it."""
    tables = corpus.recipe.get("source")
    stated = [table.get("license") for table in tables if isinstance(table, dict)] if isinstance(tables, list) else []
    stated += [None] * (len(corpus.sources) - len(stated))
    return [text if text and isinstance(text, str) else None for text in stated[: len(corpus.sources)]]


def dataset_card(
    digest: str,
    manifest: CorpusManifest | DatasetManifest,
    corpus: CorpusManifest,
    tokens: Mapping[str, int] | None = None,
    *,
    first_release: bool = False,
) -> bytes:
    """The card, given a dataset's `tokens` by source; or with `first_release`, the one that 0.1.0 wrote."""
    parts = [
        _header(corpus, first_release),
        f"# A veritok {manifest.kind}",
        _summary(manifest),
        *(["This is a trial: it holds only the first records of its sources."] if manifest.partial else []),
        "## Sources",
        _sources(corpus, tokens, first_release),
        *_lineage(corpus),
        "## Identity",
        _identity(digest, manifest),
        "To check every file here against a digest that you trust, run this in the folder:",
        f"    veritok verify . --expect {digest}",
        f"<!-- veritok card, wording {1 if first_release else WORDING} -->",
    ]
    return ("\n\n".join(parts) + "\n").encode()


def is_reworded(found: bytes, card: bytes) -> bool:
    """Whether `found` has the header of `card`, and says that another release wrote its prose."""
    last_line = _LAST_LINE.search(found)
    header = card.partition(_HEADER_END)[0] + _HEADER_END
    return last_line is not None and int(last_line[1]) not in (1, WORDING) and found.startswith(header)


def _header(corpus: CorpusManifest, first_release: bool) -> str:
    stated = {text or "unknown" for text in licenses(corpus)}
    ids = {text: text.lower() if _SPDX.fullmatch(text) else "other" for text in stated}
    if not first_release:
        ids = {text: _hub_id(id_) for text, id_ in ids.items()}
    lines = ["---", f"license: {json.dumps(sorted(set(ids.values())))}"]
    if not first_release and (others := sorted(text for text, id_ in ids.items() if id_ == "other")):
        name = "-".join(re.findall(r"[A-Za-z0-9.]+", " and ".join(others))).lower()[:60]
        lines.append(f"license_name: {json.dumps(name or 'custom')}")
    lines += ["configs:", "- config_name: default", "  data_files:"]
    for split in SPLITS:
        if getattr(corpus.counts, split):
            lines += [f"  - split: {split}", f"    path: {split}/part-*.parquet"]
    return "\n".join([*lines, "---"])


def _hub_id(spdx: str) -> str:
    shortened = _NOT_IN_HUB_IDS.sub("", spdx)
    return shortened if shortened in _HUB_LICENSES else "other"


def _summary(manifest: CorpusManifest | DatasetManifest) -> str:
    size = f"Documents: {manifest.counts.train:,} in `train` and {manifest.counts.validation:,} in `validation`."
    if isinstance(manifest, CorpusManifest):
        columns = "`id`, `source`, `title`, `url`, `text`, " + "`metadata` (JSON), " * manifest.has_metadata
        columns += "`conversation` (JSON), " * manifest.has_conversations
        return f"{size} Columns: {columns}and for wikis `revision` and `timestamp`."
    ends = [
        f" Each row{' of plain text' * manifest.has_masks} {verb} with the id {id_}."
        for verb, id_ in (("starts", manifest.bos_id), ("ends", manifest.eos_id))
        if id_ is not None
    ]
    if manifest.has_masks:
        ends = [
            *ends * (manifest.conversation_count < manifest.counts.documents),
            f"\nConversations: {manifest.conversation_count:,}, as the tokenizer's chat template writes them. "
            "The column `assistant_masks` is 1 for each id that the assistant says, and for all of a plain text.",
        ]
    return (
        f"{size} Tokens: {manifest.token_count:,}, from a vocabulary of {manifest.vocab_size:,} in `tokenizer/`.\n"
        f"Columns: `id`, `input_ids` (a list of {manifest.id_type}) and `n_tokens`.{''.join(ends)}"
    )


def _sources(corpus: CorpusManifest, tokens: Mapping[str, int] | None, first_release: bool) -> str:
    rows = [
        f"| {_plain(source.name, first_release)} | {source.counts.documents:,} "
        f"{f'| {tokens[source.name]:,} ' if tokens else ''}"
        f"| {_plain(text or 'not stated', first_release)} |"
        for source, text in zip(corpus.sources, licenses(corpus), strict=True)
    ]
    names = ["Source", "Documents", *["Tokens"] * bool(tokens), "Licence"]
    return "\n".join([f"| {' | '.join(names)} |", "|---" * len(names) + "|", *rows])


def _lineage(corpus: CorpusManifest) -> list[str]:
    chains = {each.name: "`, which has it from `".join(each.parent.lineage) for each in corpus.sources if each.parent}
    rows = [f"- {_plain(name, False)} is from the corpus `{chain}`." for name, chain in chains.items()]
    return ["## Lineage", "\n".join(rows)] if rows else []


def _identity(digest: str, manifest: CorpusManifest | DatasetManifest) -> str:
    values = {manifest.kind: digest, "raw root": manifest.raw.root, "text root": manifest.text.root}
    if isinstance(manifest, DatasetManifest):
        values |= {"tokenizer": manifest.tokenizer, "tokens root": manifest.tokens.root, "chain root": manifest.chain}
    return "\n".join(f"- {name}: `{value}`" for name, value in values.items())


def _plain(text: str, first_release: bool) -> str:
    """Text that stays on its line and means nothing in Markdown."""
    line = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return _MARKUP.sub(r"\\\g<0>", line if first_release else printable(line))
