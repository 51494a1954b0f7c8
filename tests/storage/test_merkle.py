import hashlib
import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from veritok.storage import merkle


def by_the_book(leaves):
    """RFC 9162, section 2.1.1, word for word."""
    if len(leaves) < 2:
        return leaves[0] if leaves else hashlib.sha256().digest()
    k = 1
    while 2 * k < len(leaves):
        k *= 2
    return hashlib.sha256(b"\1" + by_the_book(leaves[:k]) + by_the_book(leaves[k:])).digest()


def leaves_of(size):
    return [merkle.hash_leaf(b"%d" % number) for number in range(size)]


def test_the_published_roots(real_data):
    vectors = json.loads((real_data / "merkle/roots.json").read_text())
    leaves = [merkle.hash_leaf(bytes.fromhex(leaf)) for leaf in vectors["leaves"]]
    assert [merkle.root(merkle.subtrees(leaves[:size]), size).hex() for size in range(1, 9)] == vectors[
        "roots_for_sizes_1_to_8"
    ]


def test_the_published_inclusion_proofs(real_data):
    cases = [json.loads(line) for line in (real_data / "merkle/inclusion.jsonl").read_text().splitlines()]
    assert (len(cases), sum(case["valid"] for case in cases)) == (98, 6)
    for case in cases:
        root, leaf, path = bytes.fromhex(case["root"]), bytes.fromhex(case["leaf_hash"]), case["path"]
        assert merkle.includes(root, case["size"], case["index"], leaf, map(bytes.fromhex, path)) == case["valid"], case


@given(st.integers(0, 200), st.lists(st.integers(0, 200), max_size=8))
def test_the_root_is_the_same_however_the_leaves_are_cut_into_runs(size, cuts):
    leaves, nodes = leaves_of(size), {}
    for start, stop in pairwise(sorted({0, size, *(min(cut, size) for cut in cuts)})):
        nodes |= merkle.subtrees(leaves[start:stop], start)
    assert merkle.root(nodes, size) == by_the_book(leaves)


@given(st.lists(st.integers(0, 70), min_size=4, max_size=4))
def test_a_path_needs_the_leaves_of_one_run_and_proves_one_leaf_at_one_index(numbers):
    start, index, last, end = sorted(numbers)
    leaves = leaves_of(size := end + 1)
    nodes = merkle.subtrees(leaves[:start]) | merkle.subtrees(leaves[last + 1 :], last + 1)
    nodes |= {(number, number + 1): leaves[number] for number in range(start, last + 1)}
    root, path = by_the_book(leaves), merkle.inclusion_path(nodes, index, size)
    assert [n for n in range(-1, size + 1) if merkle.includes(root, size, n, leaves[index], path)] == [index]
    assert not merkle.includes(root, size, index, merkle.hash_leaf(b"other"), path)
    assert not merkle.includes(root, size, index, leaves[index], [*path, root])


def test_an_inner_node_cant_pass_for_a_leaf():
    leaves = leaves_of(4)
    assert not merkle.includes(by_the_book(leaves), 4, 0, by_the_book(leaves[:2]), [by_the_book(leaves[2:])])
