"""Editions, which let veritok correct its output and its defaults without disowning what it has published.

A manifest records no edition. It gives each step that ran a *version*: the last edition that corrected what the step
does for this build. So a build that no correction touches has one digest in every edition.

Editions 1, 2 and 3 are released, and so frozen: their rows, rule files and output never change. The next correction
opens edition 4. Raise `NEWEST`, add a row, and put the new behaviour behind that row's name.

All that an edition changes is a row of the table below. Code asks about a row by its name: `edition >= IDS_BY_TEXT`.
"""

from typing import Any, NamedTuple

FIRST = 1
NEWEST = 3


class Change(NamedTuple):
    """A row of the table."""

    edition: int
    steps: list[str]
    """Those whose version it raises. Manifests hold the versions, so a released row keeps its steps for ever."""
    description: str
    formats: tuple[str, ...] = ()
    """The formats that earlier editions can't read."""
    keys: tuple[str, ...] = ()
    """The keys of a source that earlier editions lack."""
    default: tuple[str, Any] | None = None
    """A key, and its default from this edition on."""


CHANGES: list[Change] = []


def _row(edition: int, steps: str, description: str, **more: Any) -> int:
    CHANGES.append(Change(edition, steps.split(), description, **more))
    return edition


_WIKI = "extract.mediawiki"
_RULE_SETS = "filter.fineweb filter.gopher_quality filter.gopher_repetition"

_row(1, "", "A sentence that lost a word to a template is kept.", default=("holes", "keep"))
_row(1, "", "`shards.max_unknown` is 0.5.", default=("max_unknown", 0.5))

_row(2, "", "Wikimedia's HTML dumps can be read.", formats=("enterprise",))
_row(2, "", "A source takes `markup`, `holes` and `drop_sections`.", keys=("markup", "holes", "drop_sections"))
_row(2, _WIKI, "More templates and more languages have rules.")
TAG_FUNCTION = _row(2, _WIKI, "The parser function `#tag` shows what the tag itself does.")
MODULE_CALLS = _row(2, _WIKI, "`#invoke` shows what the template of the module's name does.")
NESTED_SCRIPTS = _row(2, _WIKI, "`<sub>` and `<sup>` nest to any depth.")
PARSED_ATTRIBUTES = _row(2, _WIKI, "A word in the value of a tag's attribute is not taken for another attribute.")
CONTROL_REFERENCES = _row(2, _WIKI, "A character reference to a control character is text.")
COUNTED_HOLES = _row(2, _WIKI, "A template without a rule that stood as a word is told from one beside the text.")
SPELLED_RANGES = _row(2, _WIKI, "A quantity's first argument may hold a range, such as `100 à 1000`.")
IDS_BY_PATH = _row(2, "extract.text", "A text file that a recipe lists is named by its path, and not by its position.")

IDS_BY_TEXT = _row(3, "extract curate", "A record without an id, or with a shared one, is told by its text.")
LEDGER_URLS = _row(3, "curate", "The ledger has the URL of each duplicate.")
HIDDEN_TAKEDOWNS = _row(3, "curate", "Neither the ledger nor a manifest spells an excluded document's title or id.")
SHORT_PASSAGES = _row(3, "curate", "Decontamination also matches short fields, and choices with labels between them.")
SIGNS_COUNT = _row(3, "curate", "Texts that differ in a sign such as `+` or `-` are not near-duplicates.")
WHOLE_MASKS = _row(3, "filter.pii", "`pii` tells addresses from code, in any script, and masks all that is published.")
_row(3, _RULE_SETS, "Gopher's and FineWeb's rules take their `language` from a filter before them that keeps one.")
_row(3, "filter.url", "To `url`, a site such as `bücher.example` is the same as its `xn--` spelling.")
SHORT_RUNS = _row(3, "train", "Training cuts a long run into pieces, and WordPiece skips a word that it can't encode.")
# These change a corpus, and need no step: `IDS_BY_TEXT` has raised `extract` and `curate` in every build.
URL_ROUTES = _row(3, "", "To an exclusion list, a fragment such as `#/post/1` is part of a page's URL.")
SOURCE_FILES = _row(3, "", "A program's source files are documents, byte for byte.")
BROWSER_PAGES = _row(3, "", "Web pages are decoded and parsed as a browser does it, and have a better extractor.")
CONVERSATIONS = _row(3, "", "A record that holds messages is a conversation.")
CHAT_TEMPLATES = _row(3, "", "An imported tokenizer keeps its chat template.")
STEADY_SHARDS = _row(3, "", "Documents that are added at the end of a corpus change none of its full shards.")
_row(3, "", "More templates have rules.")
_row(3, "", "A sentence that lost a word to a template is dropped.", default=("holes", "drop"))
PAGED_LISTS = _row(3, "", "A long list of files, units or shards is stored in pages.")
PACKED_FILES = _row(3, "", "Tiny source files are stored many to an object.")
# These only stop a build.
LOST_CHARACTERS = _row(3, "", "`shards.max_unknown` also limits the characters that a tokenizer can't spell.")
_row(3, "", "`shards.max_unknown` is 0.01.", default=("max_unknown", 0.01))
GUARDS = _row(3, "", "More mistakes in a recipe stop the build, where earlier editions may only warn.")

FORMATS_SINCE = {name: change.edition for change in CHANGES for name in change.formats}
KEYS_SINCE = {key: change.edition for change in CHANGES for key in change.keys}


def version_in(edition: int, *steps: str) -> int:
    """The last edition, up to this one, that corrected any of these steps."""
    raised = (change.edition for change in CHANGES for step in change.steps if step in steps)
    return max((number for number in raised if number <= edition), default=FIRST)


def default_in(edition: int, key: str) -> Any:
    """The value of a key that a recipe leaves unset, if that depends on the edition."""
    return dict(change.default for change in CHANGES if change.default and change.edition <= edition)[key]
