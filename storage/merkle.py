"""RFC 9162 Merkle trees, computed a run of leaves at a time.

A run of leaves is summed up by its *subtrees*: the largest perfect subtrees of the whole tree that lie inside the run.
Each shard records its own, so the root needs no pass over all rows, and a proof needs the leaves of one shard only.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256

Span = tuple[int, int]
"""The leaves from a first index up to, and not including, a second."""

Nodes = Mapping[Span, bytes]


def hash_leaf(data: bytes) -> bytes:
    """The first byte keeps a leaf from passing for a node."""
    return sha256(b"\x00" + data).digest()


def hash_node(left: bytes, right: bytes) -> bytes:
    """The parent of two hashes."""
    return sha256(b"\x01" + left + right).digest()


def subtree_spans(start: int, stop: int) -> Iterator[Span]:
    """The largest perfect subtrees that cover a run of leaves, from left to right."""
    while start < stop:
        width = 1 << (stop - start).bit_length() - 1
        if start:
            width = min(width, start & -start)
        yield start, start + width
        start += width


def subtrees(leaves: Sequence[bytes], start: int = 0) -> dict[Span, bytes]:
    """Sum up leaf hashes, the first of which has index `start` in the whole tree."""
    nodes = {}
    for first, stop in subtree_spans(start, start + len(leaves)):
        level = leaves[first - start : stop - start]
        while len(level) > 1:
            level = [
                sha256(b"\x01" + left + right).digest() for left, right in zip(level[::2], level[1::2], strict=True)
            ]
        nodes[first, stop] = level[0]
    return nodes


def root(nodes: Nodes, size: int) -> bytes:
    """The root of a tree of `size` leaves, from nodes that cover all of them."""
    return _node(nodes, 0, size) if size else sha256().digest()


def joined(nodes: Iterable[tuple[Span, bytes]]) -> dict[Span, bytes]:
    """The fewest subtrees that cover what these do, which come from left to right. Siblings are joined as they come."""
    held: list[tuple[Span, bytes]] = []
    for (start, stop), node in nodes:
        while held and start & (stop - start) and held[-1][0] == (2 * start - stop, start):
            (start, _), left = held.pop()
            node = hash_node(left, node)
        held.append(((start, stop), node))
    return dict(held)


def inclusion_path(nodes: Nodes, index: int, size: int) -> list[bytes]:
    """The siblings from a leaf up to the root. `nodes` must cover all leaves, those of its own run one by one."""
    return [_node(nodes, *sibling) for sibling in reversed(list(_siblings(index, size)))]


def includes(tree_root: bytes, size: int, index: int, leaf: bytes, path: Iterable[bytes]) -> bool:
    """Whether `path` proves that `leaf` has this index. The size must come from a manifest, never from the proof."""
    hashes = list(path)
    if not 0 <= index < size or any(len(value) != 32 for value in (leaf, *hashes)):
        return False
    siblings = list(_siblings(index, size))
    if len(siblings) != len(hashes):
        return False
    node = leaf
    for (start, _), sibling in zip(reversed(siblings), hashes, strict=True):
        node = hash_node(sibling, node) if start < index else hash_node(node, sibling)
    return node == tree_root


def _middle(start: int, stop: int) -> int:
    return start + (1 << (stop - start - 1).bit_length() - 1)


def _node(nodes: Nodes, start: int, stop: int) -> bytes:
    if (start, stop) in nodes or stop - start == 1:
        return nodes[start, stop]
    middle = _middle(start, stop)
    return hash_node(_node(nodes, start, middle), _node(nodes, middle, stop))


def _siblings(index: int, size: int) -> Iterator[Span]:
    """The subtrees beside the way from the root down to a leaf."""
    start, stop = 0, size
    while stop - start > 1:
        middle = _middle(start, stop)
        if index < middle:
            yield middle, stop
            stop = middle
        else:
            yield start, middle
            start = middle
