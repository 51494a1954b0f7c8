"""Partitions find the duplicates that one pass does."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import builds, support
from veritok._curation.duplicates import Families
from veritok.tasks.curate import duplicates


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


@given(st.lists(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=8), max_size=4))
def test_families_are_what_pairs_connect(pieces):
    families, expected = Families(20), list(range(20))
    for piece in pieces:
        families.join(np.uint64(piece).reshape(-1, 2))
        for one, other in piece:
            heads = {expected[one], expected[other]}
            expected = [min(heads) if head in heads else head for head in expected]
    assert families.eldest(np.arange(20)).tolist() == expected


def test_a_long_chain_becomes_one_family():
    families, members = Families(200_000), np.arange(200_000, dtype=np.uint64)
    families.join(np.column_stack([members[1:], members[:-1]]))
    assert not families.eldest(members).any()
