"""Long runs take time in step with their length. A pattern that took its square would use up the cap."""

import string
from contextlib import suppress

import pytest

from tests import support
from veritok._curation import minhash, passages
from veritok._curation.filters import TextDocument, filter_class
from veritok._curation.filters.url import route_of
from veritok._curation.words import words_of
from veritok.errors import InputError

UNITS = [*string.punctuation, *" \t\n\0aA1。", " \n", "`\n", '."', "a.", "1.", "a@", 'b"@', "%40", "[a](", "> "]
# So lenient that no rule ends the work before the next has seen the text.
FILTERS = {
    "c4": {"end_punctuation": False, "max_word_length": 10**9, "min_line_words": 0},
    "field": {"field": "text", "min": 1},
    "fineweb": {"min_punctuated_lines": 0, "max_short_lines": 1, "max_repeated_line_chars": 1},
    "gopher_quality": {},
    "gopher_repetition": {},
    "language": {"keep": ["en"]},
    "pii": {},
    "url": {"block": ["spam.example"]},
}
LONG_UNITS = set(" \n~`.1/\\")
TEXTS = 3 * len(UNITS)


def texts():
    for unit in UNITS:
        run = unit * (400_000 if unit in LONG_UNITS else 5000)
        yield from (f"# A heading\n\n{run}", f"{run}x", f"a.example/#/a{run}x")


def count_judged(name):
    judge, count = filter_class(name)(use=name, **FILTERS[name]).start(None), 0
    for text in texts():
        with suppress(InputError):  # `field` refuses what is not a number
            list(judge([TextDocument("a", "", text, text)]))
        count += 1
    return count


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.slow
def test_a_filter_is_quick_on_a_run_of_anything(name):
    assert support.capped(count_judged, name) == TEXTS


def count_screened():
    index = passages.index_items([["a " * 20], ["1 " * 20]], 13, runs_only=False)[0]
    routes = signatures = contaminated = 0
    for text in texts():
        routes += bool(route_of(text))
        signatures += len(minhash.signatures(words_of([text], with_signs=True)))
        contaminated += len(passages.SortedRuns(words_of([text])).texts_with(index, 13))
    return routes, signatures, contaminated


def test_so_are_takedowns_duplicates_and_decontamination():
    assert support.capped(count_screened) == [len(UNITS), TEXTS, 12]
