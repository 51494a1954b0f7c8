"""Where shards end: within their limits, wherever the batches end, and so that a corpus can grow cheaply."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veritok
from tests import builds, support
from veritok._util import compact
from veritok.storage import manifests as m
from veritok.storage.store import Store
from veritok.tasks import tokenize
from veritok.tasks.curate.bounds import Marks, Totals
from veritok.tasks.curate.old_bounds import even_bounds
from veritok.tasks.scheduler import Scheduler

BATCHES = st.lists(st.lists(st.integers(0, 30), max_size=4))


def totals_of(batches):
    own = [(0, 0), *((len(batch), sum(batch)) for batch in batches)]
    return Totals("train", list(range(len(batches))), *np.cumsum(own, axis=0).T)


def steady(batches, size, rows=m.MAX_SHARD_ROWS):
    totals, marks = totals_of(batches), Marks(shard_bytes=size, shard_rows=rows)
    found = (place for n, batch in enumerate(batches) for place in marks.bounds(totals.before(n), np.int64(batch)))
    return sorted({(0, 0), *found, totals.before(-1)})


def even(batches, size):
    return list(even_bounds(totals_of(batches), size, lambda number: np.int64(batches[number])))


@pytest.mark.parametrize("bounds_of", [steady, even])
@given(BATCHES, st.integers(1, 80))
def test_shards_hold_every_document_within_their_size_and_are_the_same_for_any_batches(bounds_of, batches, size):
    sizes, bounds = [each for batch in batches for each in batch], bounds_of(batches, size)
    assert bounds == bounds_of([sizes], size) == [(row, sum(sizes[:row])) for row, _ in bounds]
    shards = list(pairwise(row for row, _ in bounds))
    runs = [run for shard in shards for run in totals_of(batches).runs(*shard)]
    assert [each for batch, start, stop in runs for each in batches[batch][start:stop]] == sizes
    assert all(stop - start == 1 or 0 <= sum(sizes[start:stop]) <= size for start, stop in shards)


@given(BATCHES, st.integers(1, 80), st.integers(1, 5))
def test_no_shard_has_too_many_rows(batches, size, rows):
    assert all(0 < stop - start <= rows for (start, _), (stop, _) in pairwise(steady(batches, size, rows)))


@given(BATCHES, BATCHES, st.integers(1, 80))
def test_more_documents_move_only_the_last_bound(batches, more, size):
    before = steady(batches, size)[:-1]
    assert steady(batches + more, size)[: len(before)] == before


def write_part(folder, number):
    records = [{"text": support.prose(100 * number + line, 60)} for line in range(60)]
    support.write(folder / f"part-{number}.jsonl", records)


def test_a_file_at_the_end_of_a_glob_encodes_only_the_shards_that_change(tmp_path, monkeypatch):
    for number in range(4):
        write_part(tmp_path, number)
    store = Store.open(tmp_path / "store")
    pinned = {"from": builds.build("demo", store).tokenizer}
    settings = {"corpus": {"validation": 0.3}, "shards": {"size": "4kB"}}
    recipe = builds.recipe(tmp_path / "part-*.jsonl", **settings) | {"tokenizer": pinned}
    before = m.corpus_shards(store, m.read_manifest(store, builds.build(recipe, store).corpus))

    write_part(tmp_path, 4)
    encoded, encode = [], tokenize._encode
    monkeypatch.setattr(tokenize, "_encode", lambda store, job: encoded.append(job.shard.data) or encode(store, job))
    built = builds.build(recipe, store)
    after = m.corpus_shards(store, m.read_manifest(store, built.corpus))
    assert sorted(encoded) == sorted({each.data for each in after} - {each.data for each in before})
    for split in m.SPLITS:
        *full, _ = [each.data for each in before if each.split == split]
        assert len(full) > 2
        assert full == [each.data for each in after if each.split == split][: len(full)]
    assert veritok.audit(built.dataset, store, all=True, workers=1).ok


def test_a_build_is_the_same_however_little_the_driver_holds_at_once(tmp_path, monkeypatch):
    overrides = {"source.unit_size": "8KiB", "shards.size": "16KiB", "corpus.paragraph_copies": 1}
    roomy = builds.build("demo-mix", tmp_path / "roomy", overrides=overrides, until="corpus")
    monkeypatch.setattr(compact, "PAGE_ITEMS", 2)
    monkeypatch.setattr(Scheduler, "jobs_ahead", 2)
    assert builds.build("demo-mix", tmp_path / "tight", overrides=overrides, until="corpus").corpus == roomy.corpus
