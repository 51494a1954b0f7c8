"""The sizes of shards and the list of libraries, which `verify` and both audits judge by the same rules."""

import pytest

import veritok
from tests import builds, tiny_wiki
from veritok._audit.report import AuditError
from veritok._verify import claims
from veritok._verify.verify import VerificationError
from veritok.storage import manifests as m
from veritok.storage import merkle
from veritok.storage.store import Store


def assert_every_check_fails(forger, complaint):
    digest = forger.publish()
    with pytest.raises(VerificationError, match=complaint):
        veritok.verify(digest, forger.store)
    for how in {"all": True}, {"sample": 1}:
        with pytest.raises(AuditError, match=complaint):
            veritok.audit(digest, forger.store, workers=1, **how)


def with_size(manifest, size):
    return manifest.recipe | {"shards": manifest.recipe["shards"] | {"size": size}}


def test_a_shard_over_the_size_fails(forger):
    forger.shard_size *= 2
    assert_every_check_fails(forger, r"corpus shard 0 has [\d,]+ bytes of text, and shards.size is 8,000")


def test_a_dataset_cant_give_another_size_than_its_corpus(forger):
    forger.shard_size = 10**6
    forger.corpus_fields["recipe"] = with_size(forger.corpus, 10**6)
    assert_every_check_fails(forger, "shards.size is given as 8000, but is 1000000")


@pytest.mark.parametrize("shards", [{}, {"size": "8000"}, {"size": True}, {"size": 0}, {"size": None}, [8000]])
def test_a_corpus_must_give_its_size(shards, forger):
    corpus = forger.corpus.model_copy(update={"recipe": forger.corpus.recipe | {"shards": shards}})
    with pytest.raises(VerificationError, match=r"shards\.size is not a number of bytes"):
        veritok.verify(forger.store.put_record(corpus), forger.store)


def test_a_corpus_cant_claim_a_column_that_its_shards_lack(forger):
    forger.corpus_fields["has_metadata"] = True
    with pytest.raises(VerificationError, match="its columns don't agree with has_metadata"):
        veritok.verify(forger.publish(), forger.store)


def test_a_ledger_row_cant_have_the_id_of_another_source(forger):
    next(row for unit in forger.units for row in unit.ledger)["id"] = "other:1"
    with pytest.raises(VerificationError, match=r"ledger shard 0.*an id doesn't start with its row's source"):
        veritok.verify(forger.publish(), forger.store)


def test_a_recipe_cant_import_another_tokenizer_than_the_dataset_has(forger):
    def importing(digest):
        forger.dataset_fields["recipe"] = forger.dataset.recipe | {"tokenizer": {"from": digest}}
        return forger.publish()

    assert veritok.verify(importing(forger.dataset.tokenizer), forger.store).ok
    with pytest.raises(VerificationError, match="the tokenizer that its recipe imports is given as sha256:1111"):
        veritok.verify(importing("sha256:" + "1" * 64), forger.store)


def test_a_document_over_the_size_has_a_shard_of_its_own_and_passes(honest, store):
    built = builds.build(honest.recipe | {"shards": {"size": 100}}, store)
    opened = Store.open(store)
    assert all(shard.text_bytes > 100 for shard in m.corpus_shards(opened, m.read_manifest(opened, built.corpus)))
    assert veritok.verify("tiny", store).ok


@pytest.fixture(scope="module")
def corpus(honest):
    return honest.manifest(honest.corpus)


def size_complaints(corpus, size, shards):
    fields = {"data": corpus.shards, "index": corpus.shards, "leaves": corpus.shards, "split": "train"}
    listed, start = [], 0
    for rows, text_bytes in shards:
        subtrees = ("0" * 64,) * len(list(merkle.subtree_spans(start, start := start + rows)))
        listed.append(m.CorpusShard(rows=rows, text_bytes=text_bytes, subtrees=subtrees, **fields))
    found = claims.of_corpus_shards(corpus.model_copy(update={"recipe": with_size(corpus, size)}), tuple(listed))
    return [message for message in found if message.startswith("corpus shard")]


def test_the_limits_of_a_corpus_shard_are_exact(corpus):
    assert size_complaints(corpus, 10, [(250_000, 10), (250_001, 0), (2, 11), (1, 99)]) == [
        "corpus shard 1 has 250,001 rows, and the limit is 250,000",
        "corpus shard 2 has 11 bytes of text, and shards.size is 10",
    ]


@pytest.mark.parametrize("limit", [1, 2, 3, 5])
@pytest.mark.slow
def test_a_ledger_shard_ends_with_the_unit_that_fills_it(limit, honest, forger, tmp_path, monkeypatch):
    monkeypatch.setattr(m, "MAX_SHARD_ROWS", limit)
    built = builds.build(honest.recipe, tmp_path / "small", until="corpus")
    assert veritok.verify(built.corpus, tmp_path / "small").ok
    forger.shard_size = 1  # a shard for each document, and the whole ledger in one
    with pytest.raises(VerificationError, match=f"ledger shard 0 goes on past the unit that takes it to {limit} rows"):
        veritok.verify(forger.publish(), forger.store)


@pytest.mark.parametrize(
    ("libraries", "complaint"),
    [
        ({"tokenizers": "0.23.3", "audited-by-experts": "1.0"}, "list of libraries that shaped it is given as"),
        ({"tokenizers": "0.23.3", "sentencepiece": "0.2.3"}, "list of libraries that shaped it is given as"),
        ({}, r"is given as \[\], but is \['tokenizers'\]"),
        ({"tokenizers": "0.23.3; see example.org"}, "no version number"),
        ({"tokenizers": "0.23.3\n"}, "no version number"),
        ({"tokenizers": ""}, "no version number"),
        ({"tokenizers": "0." * 99 + "0"}, "no version number"),
    ],
)
def test_an_invented_or_missing_library_fails(libraries, complaint, forger):
    forger.dataset_fields["libraries"] = libraries
    assert_every_check_fails(forger, complaint)


@pytest.mark.parametrize("version", ["0.20.0", "1.0.0rc2", "0.23.3.post1.dev0+local.1"])
def test_another_version_of_the_right_library_passes(version, forger):
    forger.dataset_fields["libraries"] = {"tokenizers": version}
    assert veritok.verify(forger.publish(), forger.store).unchecked == ()


def test_a_sentencepiece_tokenizer_passes_whether_trained_or_imported(tmp_path):
    (tmp_path / "tiny.xml").write_bytes(tiny_wiki.wiki())
    recipe = tiny_wiki.recipe({"files": [str(tmp_path / "tiny.xml")]})
    tokenizer = {"type": "sentencepiece-bpe", "vocab_size": 300}
    for _ in "trained", "imported":
        built = builds.build(recipe | {"tokenizer": tokenizer}, tmp_path / "store")
        assert veritok.verify(built.dataset, tmp_path / "store").unchecked == ()
        tokenizer = {"from": built.tokenizer}


@pytest.mark.parametrize(
    ("steps", "is_judged"), [({"extract": 3}, True), ({"train": 2}, False), ({"tokenize": 2}, False)]
)
def test_the_libraries_of_a_later_releases_steps_are_not_judged_and_the_verdict_says_so(steps, is_judged, forger):
    forger.dataset_fields = {"steps": forger.dataset.steps | steps, "libraries": {"later": "1.0"}}
    if is_judged:
        with pytest.raises(VerificationError, match="list of libraries"):
            veritok.verify(forger.publish(), forger.store)
    else:
        [note] = veritok.verify(forger.publish(), forger.store).unchecked
        assert note.startswith("the libraries that it lists")
