"""The filters that a crawl gets by default, chosen by trying them on some of its pages."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from veritok._curation.filters import TextDocument, filter_class
from veritok._curation.filters.language import CAN_DETECT, UNKNOWN, detect
from veritok._curation.filters.thresholds import ENGLISH, known_code

_COVERED = 0.9
"""Languages are kept, the commonest first, until they hold so much of the text."""
_LEAST_LEFT = 0.6
"""A filter that would leave less of the text is only offered. A whole crawl may fare worse than its sample."""


def languages_in(texts: Sequence[str]) -> dict[str, float]:
    """The share of each language in the text whose language can be told, the commonest first."""
    chars: Counter[str] = Counter()
    for text in texts if CAN_DETECT else ():
        chars[detect(text)[0]] += len(text)
    del chars[UNKNOWN]
    return {code: count / chars.total() for code, count in chars.most_common()}


def web_filters(texts: Sequence[str]) -> Iterator[str]:
    """The lines of the array `filters`."""
    if not CAN_DETECT:
        yield "# Without pycld2, no filters could be chosen for the text's language."
    if not texts:
        yield "# No page was read, so no language was chosen. To keep English prose, uncomment these lines."
        yield from (f"# {_inline(table)}," for table, _ in _candidates({ENGLISH: 1.0}))
    left, whole = [TextDocument("", "", "", text) for text in texts], sum(map(len, texts))
    for table, purpose in _candidates(languages_in(texts)):
        judge = filter_class(table["use"]).model_validate(table).judge
        kept = [document for document in left if isinstance(judge(document), str)]
        if (share := sum(len(document.text) for document in kept) / whole) >= _LEAST_LEFT:
            left = kept
            yield f"{_inline(table)},  # {purpose}"
        else:
            yield f"# {_inline(table)},  # {purpose}, but left only {share:.0%} of a sample's text"
    yield '{ use = "pii" },  # masks e-mail and IP addresses'


def _inline(table: dict[str, Any]) -> str:
    return "{ " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.items()) + " }"


def _candidates(shares: dict[str, float]) -> Iterator[tuple[dict[str, Any], str]]:
    keep: list[str] = []
    for code in shares:
        if sum(map(shares.__getitem__, keep)) < _COVERED:
            keep.append(code)
    if keep:
        yield {"use": "language", "keep": keep}, "keeps the main languages of a sample"
    if ruled := list(filter(known_code, keep)):
        language = {} if keep == [ENGLISH] else {"language": ruled if len(ruled) > 1 else ruled[0]}
        yield {"use": "gopher_repetition", **language}, "drops pages that repeat themselves"
        yield {"use": "gopher_quality", **language}, "drops pages that are not prose"
