"""The sites and the languages that have the most tokens, estimated from some documents of each source."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from veritok._curation.filters.language import CAN_DETECT, UNKNOWN, detect
from veritok._curation.filters.url import host_and_path
from veritok._reader.shards import ShardFile
from veritok._report.documents import KeptDocuments
from veritok._report.figures import Bar, bars
from veritok._report.filtering import MASK
from veritok.storage.artifacts import Artifact
from veritok.storage.manifests import CorpusManifest, token_shards

_DOCUMENTS = 5000
_SHARDS = 3
"""Both are of each source."""
_DETECTED_CHARS = 2000
_LISTED = 10


@dataclass(frozen=True)
class Origins:
    """The bars count tokens, or for a corpus, bytes of text."""

    documents: int
    """How many were looked at."""
    total: int
    sites: list[Bar]
    languages: list[Bar]


def origins(artifact: Artifact, corpus: CorpusManifest, tokens: Mapping[str, int] | None) -> Origins | None:
    """`tokens` are a dataset's, by source. It takes the text, which a copy may lack."""
    kept, store, dataset = KeptDocuments(artifact, corpus), artifact.store, artifact.dataset
    if not kept.has_text:
        return None
    shards = token_shards(store, dataset) if dataset else ()
    totals = tokens or {source.name: source.counts.text_bytes for source in corpus.sources}
    sites, languages, documents = defaultdict[str, float](float), defaultdict[str, float](float), 0
    for source, total in totals.items():
        seen = []
        for number, rows in kept.draw(Random(0), source, _DOCUMENTS, _SHARDS).items():
            lengths = ShardFile(store, shards[number], dataset).lengths if dataset else None
            for row, document in zip(rows, kept.read(number, rows), strict=True):
                text = document.text or ""
                size = len(text.encode()) if lengths is None else int(lengths[row])
                language = detect(text[:_DETECTED_CHARS])[0] if CAN_DETECT else ""
                seen.append((host_and_path(document.url or "")[0], language, size))
        scale, documents = total / max(sum(size for _, _, size in seen), 1), documents + len(seen)
        for site, language, size in seen:
            sites[MASK.mask_label(site)] += size * scale
            languages["unknown" if language == UNKNOWN else language] += size * scale
    top = (bars({name: round(size) for name, size in each.items() if name}, _LISTED) for each in (sites, languages))
    return Origins(documents, sum(totals.values()), *top)
