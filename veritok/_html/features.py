"""What is measured of each paragraph to tell the main text from the rest. All of it is in whole numbers.

A *flow* is a box such as a `div`, with the paragraphs, headings, lists and tables that stand directly in it. The
*anchor* is the longest paragraph of the flow that has the most prose, and the *trunk* is the boxes around the anchor.
"""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veritok._html import names
from veritok._html.layout import Box, Layout
from veritok._markup.blocks import HEADINGS

Numbers = NDArray[Any]
"""Whole numbers, or flags as 0 and 1."""
Flags = NDArray[np.bool_]

_TEXT_TAGS = frozenset(
    {*HEADINGS, "p", "pre", "blockquote", "figure", "details", "summary"}
    | {"ul", "ol", "li", "dl", "dt", "dd", "table", "caption", "tr", "td", "th"}
)
_STOPS = tuple(sign.encode() for sign in '.!?。！？।۔؟"”“»)')
_CUTS = (b"...", "…".encode(), b"]")
_AS_SMALL_WORDS = bytes.maketrans(b'.,:;!?()"/-', b" " * 11).lower()
_LABEL_BYTES = 40
"""A text this short is as likely a label as a sentence. Prose is what a paragraph has beyond it."""
_NOTICE_BYTES = 400
_FAR = 8
"""So many paragraphs below the title are as far from it as any."""
_CELL_PARAGRAPHS = 2
"""A cell with more is a column of the page."""
_LONG_BYTES = 1500
"""One paragraph counts for no more, or a licence's wall of text would outweigh an article."""


class Tree:
    """A page's boxes as arrays."""

    def __init__(self, boxes: list[Box]) -> None:
        self._parents = [box.parent.number if box.parent else 0 for box in boxes]
        self.start = np.array([box.start for box in boxes])
        self.stop = np.array([box.stop for box in boxes])

    def total(self, values: Numbers) -> Numbers:
        """For each box, the sum of a value over the paragraphs inside it."""
        sums = np.concatenate(([0], values.cumsum()))
        return np.asarray(sums[self.stop] - sums[self.start])

    def count(self, marked: Flags) -> Numbers:
        """For each paragraph, how many of the marked boxes it is in."""
        edges = self.stop[0] + 1
        steps = np.bincount(self.start[marked], minlength=edges) - np.bincount(self.stop[marked], minlength=edges)
        return steps.cumsum()[:-1]

    def inherit(self, bits: Numbers) -> Numbers:
        """For each box, its bits and those of the boxes around it."""
        merged = bits.tolist()
        for number, parent in enumerate(self._parents):
            merged[number] |= merged[parent]
        return np.array(merged)

    def branches(self, trunk: Flags) -> Numbers:
        """For each box off the trunk, the largest such box around it."""
        return np.maximum.accumulate(np.arange(len(trunk)) * trunk[self._parents])


@dataclass(frozen=True)
class Measures:
    """A page's boxes, and arrays with an entry for each paragraph."""

    tree: Tree
    features: dict[str, Numbers]
    """What the weights apply to."""
    tags: list[str]
    """That of its box."""
    flow: Numbers
    """The number of its flow's box."""
    roles: Numbers
    """Those of the boxes around it, apart from the trunk."""
    is_like_anchor: Flags
    """Whether its flow is the anchor's, or has the same names and depth, as the posts of a thread have."""
    in_article: Flags
    """Whether it is in the smallest `article` or `main` of the trunk."""

    def has_tag(self, tags: Set[str]) -> Flags:
        """Whether its box is one of these."""
        return np.fromiter(map(tags.__contains__, self.tags), bool, len(self.tags))


def measure(layout: Layout) -> Measures:
    """The layout must have a paragraph."""
    boxes, tree = layout.boxes, Tree(layout.boxes)
    written, *numbers = zip(*layout.paragraphs, strict=True)
    box, chars, linked_chars, emphasized_chars = np.array(numbers)
    texts, tags = [b" ".join(text.split()) for text in written], [boxes[number].tag for number in numbers[0]]
    copies, place = Counter(texts), np.arange(len(texts))
    size, linked = np.array([len(text) for text in texts]), 100 * linked_chars // chars
    unlinked = size * (100 - linked) // 100
    prose = np.minimum(np.maximum(2 * unlinked - size - _LABEL_BYTES, 0), _LONG_BYTES) // [copies[t] for t in texts]
    box_linked = 100 - 100 * tree.total(unlinked) // np.maximum(tree.total(size), 1)

    own_roles = np.array([each.roles for each in boxes])
    own_roles[box_linked < 5] &= ~names.LINKS
    own_roles[own_roles & names.NOTE > 0] &= ~names.FURNITURE
    flows, kinds = _flows(boxes)
    flow = flows[box]
    is_notice = np.array(list(map(_is_notice, texts, unlinked.tolist())))

    # Names only lower a paragraph's claim to be the anchor, and those of a box around most of the page don't count.
    named = tree.inherit(own_roles * (10 * (tree.stop - tree.start) <= 7 * len(texts)))[box]
    discount = np.where(named & names.FOREIGN, 16, np.where((named & names.BOILERPLATE > 0) | is_notice, 4, 1))
    weight = (64 * prose + 4 * unlinked) // discount  # on a page without prose, the short texts decide
    flow_weight = _sum_by(flow, weight)
    anchor = int(np.argmax((weight + 1) * (flow == flow[flow_weight.argmax()])))

    trunk = (tree.start <= anchor) & (anchor < tree.stop)
    in_content = tree.count(trunk & (own_roles & names.CONTENT > 0))
    _excuse_namesakes(boxes, own_roles, trunk)
    roles = tree.inherit(own_roles * ~trunk)[box]
    clean = prose * (roles & names.BOILERPLATE == 0)
    page, so_far = max(int(clean.sum()), 1), clean.cumsum()
    is_h1 = np.array([tag == "h1" for tag in tags])
    title = max(np.flatnonzero(is_h1[: anchor + 1]).tolist(), default=-_FAR)
    features = {
        "bytes": size,
        "linked": linked,
        "emphasized": 100 * emphasized_chars // chars,
        "ends_a_sentence": np.array([text.endswith(_STOPS) for text in texts]),
        "is_cut_off": np.array([text.endswith(_CUTS) for text in texts]),
        "is_notice": is_notice,
        "is_h1": is_h1,
        "is_cell": np.array([tag in ("td", "th") for tag in tags]),
        **{f"named_{name}": roles & role > 0 for name, role in names.ROLES.items() if role != names.NOTE},
        "out_of_content": in_content[anchor] - in_content,
        "past_title": np.minimum(np.maximum(place - title, -1), _FAR),
        "past_foreign": ((roles & names.FOREIGN > 0) & (place > anchor)).cumsum() > 0,
        "wrappers": tree.count((flows == np.arange(len(flows))) & ~trunk),
        "branch_linked": box_linked[tree.branches(trunk)[box]],
        "linked_before": np.convolve(linked, [0, 1, 1, 1])[:-3],
        "flow_prose": 100 * flow_weight // max(int(flow_weight.max()), 1),
        "like_flows_prose": 100 * _sum_by(kinds[flow], clean) // page,
        "next_prose": np.append(clean[1:], 0),
        "prose_before": 100 * (so_far - clean) // page,
        "prose_after": 100 * (page - so_far) // page,
        "page_prose": np.full_like(place, page),
    }
    in_article = np.zeros(len(texts), bool)
    for number in [number for number in np.flatnonzero(trunk) if boxes[number].tag in ("article", "main")][-1:]:
        in_article[tree.start[number] : tree.stop[number]] = True
    return Measures(tree, features, tags, flow, roles, kinds[flow] == kinds[flow[anchor]], in_article)


def _is_notice(text: bytes, unlinked_bytes: int) -> bool:
    return 0 < unlinked_bytes < _NOTICE_BYTES and not names.NOTICE_WORDS.isdisjoint(
        text.translate(_AS_SMALL_WORDS).split()
    )


def _flows(boxes: list[Box]) -> tuple[Numbers, Numbers]:
    """For each box, the number of its flow, and for a flow, a number that those of the same names and depth share."""
    flows, depths, kinds = [0], [0], [0]
    numbers: dict[tuple[str, str, str, int], int] = {}
    for box in boxes[1:]:
        parent = box.parent or box
        depths.append(depth := depths[parent.number] + 1)
        is_column = box.tag == "td" and box.stop - box.start > _CELL_PARAGRAPHS
        if (box.tag in _TEXT_TAGS and not is_column) or (box.tag == "section" and not box.classes):
            flows.append(flows[parent.number])
            kinds.append(0)
        else:
            flows.append(box.number)
            kinds.append(numbers.setdefault((box.tag, box.classes, parent.classes, depth), len(numbers) + 1))
    return np.array(flows), np.array(kinds)


def _excuse_namesakes(boxes: list[Box], roles: Numbers, trunk: Flags) -> None:
    """If the anchor is in a `widget` or a `comment`, then this page calls its main text so."""
    named = np.flatnonzero(roles & names.BOILERPLATE)
    if misleading := {name for number in named[trunk[named]] for name in boxes[number].classes.split(" ")}:
        for number in named:
            for name in misleading.intersection(boxes[number].classes.split(" ")):
                roles[number] &= ~(names.roles_in(name) & names.BOILERPLATE)


def _sum_by(groups: Numbers, values: Numbers) -> Numbers:
    """For each entry, the sum over its group."""
    sums = np.zeros(groups.max() + 1, np.int64)
    np.add.at(sums, groups, values)
    return sums[groups]
