"""Which of a page's paragraphs are its main text.

Fitted weights give each paragraph a score. Rules then make the choice whole: a score alone would leave out the short
lines, the items and the cells that belong to the prose around them.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veritok._html import names
from veritok._html.elements import PREFORMATTED_TAGS
from veritok._html.features import Flags, Measures, Numbers, measure
from veritok._html.layout import Layout
from veritok._markup.blocks import HEADINGS

WEIGHTS_FILE = Path(__file__).with_name("weights.json")

_PROSE_BYTES = 150
_HEADING_BYTES = 80
"""A longer heading is a lead, which needs no text below it."""
_ENTRY_BYTES = 300
"""A list or a table with a longer entry may be the page's layout."""
_ENTRY_TAGS = frozenset({"td", "th", "caption", "li", "dt", "dd"})
_WHOLES = {"ul": 2, "ol": 2, "dl": 2, "table": 4, "tr": _ENTRY_BYTES}
"""Each is kept whole if more than one part in so many is."""


class Steps(NamedTuple):
    """What a feature adds to the score: `weights[n]` if its value is above `n` of the `thresholds`."""

    thresholds: Numbers
    weights: Numbers


@cache
def shipped_weights() -> dict[str, Steps]:
    """Those that `tools/fit_pages.py` wrote."""
    return {name: Steps(*map(np.array, steps)) for name, steps in json.loads(WEIGHTS_FILE.read_bytes()).items()}


def choose(layout: Layout, weights: Mapping[str, Steps]) -> list[bool]:
    """For each paragraph, whether it is kept."""
    if not layout.paragraphs:
        return []
    page = measure(layout)
    features = page.features
    score = sum(steps.weights[steps.thresholds.searchsorted(features[name])] for name, steps in weights.items())
    kept = (score > 0) & ((features["linked"] < 100) | page.is_like_anchor)
    kept &= ~(features["is_notice"] & features["named_foreign"])
    is_text = (page.roles & (names.BOILERPLATE | names.BYLINE) == 0) & (features["linked"] < 50)
    kept |= is_text & _belongs(kept & is_text, page)
    _complete_lists(kept, layout, page)
    _drop_cookie_notices(kept, layout, page)
    _keep_questions(kept, layout, page)
    _settle_headings(kept, is_text, page)
    return list(kept.tolist())


def _belongs(kept: Flags, page: Measures) -> Flags:
    """The *body* is the flows that the kept prose is in. All of it belongs, and much of what is in it or near it."""
    features, tree = page.features, page.tree
    is_prose = features["bytes"] > _PROSE_BYTES
    is_body = np.zeros(len(tree.start), bool)
    is_body[page.flow[kept & is_prose & (features["like_flows_prose"] > 10) | page.is_like_anchor]] = True
    directly_in, within = is_body[page.flow], tree.count(is_body) > 0
    amid = _between(kept & directly_in)

    is_sentence = features["ends_a_sentence"] & ~features["is_notice"] & ~features["is_cut_off"]
    is_unnamed = page.roles & names.CAPTION == 0
    text = is_unnamed & (directly_in | within & amid | page.in_article & is_sentence & (is_prose | within))
    linked = features["branch_linked"]
    is_near = (linked < 50) & (within | amid) | (linked < 5) & (page.in_article | _between(kept))
    entries = page.has_tag(_ENTRY_TAGS) & is_near
    code = page.has_tag(PREFORMATTED_TAGS) & (within | amid | page.in_article)
    return np.asarray(text | entries | code)


def _between(marked: Flags) -> Flags:
    so_far = marked.cumsum()
    return np.asarray((so_far > 0) & (so_far < so_far[-1]))


def _complete_lists(kept: Flags, layout: Layout, page: Measures) -> None:
    """If much of a list or a table is kept, so is the rest, such as a cell that is a link."""
    size, tree = page.features["bytes"], page.tree
    kept_size, whole_size = tree.total(size * kept), tree.total(size)
    is_no_entry = (size > _ENTRY_BYTES) | page.features["is_h1"]
    is_partial = (kept_size > 0) & (kept_size < whole_size) & (tree.total(is_no_entry) == 0)
    for box in (layout.boxes[number] for number in np.flatnonzero(is_partial)):
        if _WHOLES.get(box.tag, 0) * kept_size[box.number] > whole_size[box.number]:
            kept[box.start : box.stop] |= page.roles[box.start : box.stop] & names.BOILERPLATE == 0


def _drop_cookie_notices(kept: Flags, layout: Layout, page: Measures) -> None:
    """On a page with little text, a notice without a name scores as well as the text does."""
    mentions = [n for n in np.flatnonzero(kept & page.features["is_notice"]) if b"ookie" in layout.paragraphs[n].text]
    if not (page.in_article[mentions] | (page.features["flow_prose"][mentions] == 100)).any():
        kept[mentions] = False


def _keep_questions(kept: Flags, layout: Layout, page: Measures) -> None:
    """A question that is kept from its answer was most likely a button."""
    for number in np.flatnonzero(~kept[:-1] & kept[1:] & (page.roles[:-1] & names.BOILERPLATE == 0)):
        kept[number] = layout.paragraphs[number].text.rstrip().endswith((b"?", "？".encode()))


def _settle_headings(kept: Flags, is_text: Flags, page: Measures) -> None:
    """A heading stays if what follows it does, and goes if all of its section went. The title stays anyway."""
    features, is_named = page.features, page.roles & names.BOILERPLATE > 0
    next_level = 0  # of the next paragraph that is kept; one that is no heading has the lowest rank
    for number in np.flatnonzero(kept | page.has_tag(HEADINGS.keys()))[::-1].tolist():
        level = HEADINGS.get(page.tags[number], len(HEADINGS) + 1)
        if page.tags[number] in HEADINGS and number + 1 < len(kept):
            if features["past_title"][number] == 0 and page.in_article[number]:
                kept[number] |= not is_named[number]
            elif kept[number + 1]:
                kept[number] |= is_text[number] or (number > 0 and kept[number - 1] and not is_named[number])
            elif next_level <= level and level > 1 and features["bytes"][number] <= _HEADING_BYTES:
                kept[number] = False
        next_level = level if kept[number] else next_level
