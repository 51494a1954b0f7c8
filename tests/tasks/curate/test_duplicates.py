"""Partitions find the duplicates that one pass does."""

import json
import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import builds, support
from veritok._curation.duplicates import with_eldest
from veritok.storage.digests import digest_of
from veritok.tasks.curate import duplicates
from veritok.tasks.curate.duplicates import LinkJob, Pieces, join_families, transposed


def tangled_records(count):
    """Windows on a few long texts, so that near-duplicates form chains, which repeated ids then tie together."""
    chance, texts = random.Random(0), [support.prose(seed, 180).split() for seed in range(12)]
    for number in range(count):
        start = chance.randrange(0, 60, 3)
        text = " ".join(chance.choice(texts)[start : start + 120]) if chance.random() < 0.6 else support.prose(-number)
        id_ = chance.randrange(count) if chance.random() < 0.05 else number
        yield {"id": id_, "text": chance.choice([text] * 20 + ["", "..."])}
        if number % 50 == 0:
            yield from [{"id": f"twice-{number}", "text": text}] * 2


@pytest.mark.parametrize("dedup", ["none", "exact", "near"])
@pytest.mark.parametrize("edition", [2, 3])
@pytest.mark.slow
def test_any_number_of_batches_gives_one_corpus(edition, dedup, tmp_path, monkeypatch):
    data = support.write(tmp_path / "data.jsonl", "\n".join(map(json.dumps, tangled_records(400))))
    recipe = builds.recipe(data, edition=edition, corpus={"dedup": dedup, "validation": 0.2})
    whole = builds.build(recipe, tmp_path / "whole", until="corpus")
    assert {"repeated_id", {"none": "too_short", "exact": "duplicate", "near": "near_duplicate"}[dedup]} <= {
        *whole.dropped
    }
    monkeypatch.setattr(duplicates, "BLOCK_CANDIDATES", 50)
    in_batches = builds.build(recipe, tmp_path / "batches", until="corpus")
    assert in_batches.corpus == whole.corpus
    assert in_batches.stages["curate"]["run"] > whole.stages["curate"]["run"] + 20


PAIRS = st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=24)


def connected(pairs):
    heads = list(range(20))
    for one, other in pairs:
        joined = {heads[one], heads[other]}
        heads = [min(joined) if head in joined else head for head in heads]
    return [[member, head] for member, head in enumerate(heads) if member != head]


@given(PAIRS)
def test_families_are_what_pairs_connect(pairs):
    assert with_eldest(np.uint64(pairs).reshape(-1, 2)).tolist() == connected(pairs)


def test_a_long_chain_becomes_one_family():
    members = np.arange(200_000, dtype=np.uint64)
    found = with_eldest(np.column_stack([members[1:], members[:-1]]))
    assert (len(found), found[:, 1].any()) == (199_999, False)


class Objects(dict):
    get = dict.__getitem__

    def put(self, data):
        self[digest := digest_of(data)] = data
        return digest


def join_in_blocks(pairs, bounds):
    """The pairs in which the blocks settle, and the rounds that took. Each pair starts out from a partition alone."""
    store, rounds = Objects(), 0
    ordered = [np.uint64([sorted(pair, reverse=True)]) for pair in pairs if pair[0] != pair[1]]
    outputs = [Pieces(objects=duplicates._send_pairs(store, own, bounds)) for own in ordered]
    while not (rounds and all(output.is_settled for output in outputs)):
        outputs = [join_families.run(store, LinkJob(pieces=own, bounds=bounds)) for own, _ in transposed(outputs)]
        rounds += 1
    found = duplicates._read_pairs(store, [piece for output in outputs for piece in output.objects])
    return np.unique(found, axis=0).tolist(), rounds


@given(PAIRS, st.lists(st.integers(0, 20), max_size=8))
def test_blocks_that_each_see_only_their_own_pairs_find_the_same_families(pairs, cuts):
    assert join_in_blocks(pairs, (0, *sorted(cuts), 20))[0] == connected(pairs)


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_chain_through_many_blocks_takes_few_rounds(is_shuffled):
    members = random.Random(0).sample(range(128), 128) if is_shuffled else range(128)
    found, rounds = join_in_blocks(pairwise(members), range(0, 129, 2))
    assert found == [[member, 0] for member in range(1, 128)]
    assert rounds <= 12
