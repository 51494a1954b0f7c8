"""Editions, which let veritok correct its output and its defaults without disowning what it has published.

A manifest records no edition. It gives each step that ran a *version*: the last edition that corrected what the step
does for this build. So a build that no correction touches has one digest in every edition.
"""

from typing import Any

FIRST = 1
NEWEST = 3

# The corrections that code asks about, each as the first edition that has it. A wiki's are in `_wikitext.editions`.
IDS_BY_PATH = 2
"""A text file that a recipe lists is named by its path, and not by its position."""
IDS_BY_TEXT = 3
"""A record without an id is named by its text, and records that share an id are told apart by theirs."""
LEDGER_URLS = 3
"""The ledger has the URL of each duplicate."""
HIDDEN_TAKEDOWNS = 3
"""Neither the ledger nor a manifest spells the title or the id of an excluded document."""
URL_ROUTES = 3
"""To an exclusion list, a fragment such as `#/post/1` is part of a page's URL."""
SHORT_PASSAGES = 3
"""Decontamination also matches short fields, and choices with labels between them."""
WHOLE_MASKS = 3
"""`pii` tells addresses from code, in any script, and masks all that a record publishes."""
SHORT_RUNS = 3
"""Training takes a long run in short pieces, and WordPiece skips a word that it can't encode."""
LOST_CHARACTERS = 3
"""`shards.max_unknown` also limits the characters that a tokenizer can't spell."""
SIGNS_COUNT = 3
"""To the search for near-duplicates, texts that differ in a sign such as `+` and `-` are different."""
SOURCE_FILES = 3
"""A program's source files are documents, byte for byte."""
BROWSER_PAGES = 3
"""Web pages are decoded and parsed as a browser does it, and `_html` finds their text."""
GUARDS = 3
"""No stored corpus was made in spite of what `tasks.guard` stops a build for."""

CORRECTED_IN = {
    "extract": (IDS_BY_TEXT,),
    "extract.mediawiki": (2,),
    "extract.text": (IDS_BY_PATH,),
    "curate": (IDS_BY_TEXT, LEDGER_URLS, HIDDEN_TAKEDOWNS, SHORT_PASSAGES, SIGNS_COUNT),
    "filter.pii": (WHOLE_MASKS,),
    "train": (SHORT_RUNS,),
}
"""By step, the editions that changed what it gives."""

DEFAULTS: dict[str, dict[int, Any]] = {"holes": {1: "keep", 3: "drop"}, "max_unknown": {1: 0.5, 3: 0.01}}
"""The keys whose default depends on the edition, each with its value from an edition on."""

FORMATS_SINCE = {"enterprise": 2}
"""The formats that edition 1 can't read, each with the first edition that can."""

KEYS_SINCE = {"markup": 2, "holes": 2, "drop_sections": 2}
"""The same for a source's keys."""


def version_in(edition: int, *steps: str) -> int:
    """The last edition, up to this one, that corrected any of these steps."""
    corrected = (number for step in steps for number in CORRECTED_IN.get(step, ()))
    return max((number for number in corrected if number <= edition), default=FIRST)


def default_in(edition: int, key: str) -> Any:
    """The value of one of `DEFAULTS` where a recipe leaves it unset."""
    return DEFAULTS[key][max(since for since in DEFAULTS[key] if since <= edition)]
