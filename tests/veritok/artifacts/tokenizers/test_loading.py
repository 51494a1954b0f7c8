import json
import shutil
import subprocess
import sys

import pytest

import veritok
from tests.support import flip_a_bit, object_path
from tests.tokenizer_kit import TYPES, corpus, trained, write
from veritok.errors import InputError, IntegrityError, NotFoundError
from veritok.storage import refs
from veritok.storage.store import object_key


@pytest.mark.parametrize("kind", TYPES)
def test_a_tokenizer_loads_by_digest_name_or_prefix(store, kind):
    digest = trained(kind).save(store)
    refs.set_ref(store, "mine", digest)
    for ref in (digest, "mine", digest[7:19]):
        tokenizer = veritok.load_tokenizer(ref, store.backend.root)
        assert tokenizer.digest == digest
        assert [tokenizer.encode(corpus()[0])] == trained(kind).engine.encode([corpus()[0]])


def test_it_loads_from_a_static_web_server_and_then_asks_it_nothing(store, serve_folder):
    digest = trained().save(store)
    refs.set_ref(store, "mine", digest)
    url = serve_folder(store.backend.root)
    assert veritok.load_tokenizer("mine", url).digest == digest
    shutil.rmtree(store.backend.root)
    assert veritok.load_tokenizer(digest, url).vocab_size == 500


@pytest.mark.slow
def test_it_loads_from_s3(s3_store, tmp_path):
    veritok.import_tokenizer(write(tmp_path / "folder", trained().files()), s3_store, name="mine")
    assert veritok.load_tokenizer("mine", s3_store).digest == trained().digest


@pytest.mark.parametrize(
    "edit",
    [
        lambda d: d["model"].update(dropout=0.5),
        lambda d: d.update(truncation={"max_length": 4, "strategy": "LongestFirst", "stride": 0}),
        lambda d: d.pop("added_tokens"),
    ],
)
def test_a_stored_model_that_would_cut_or_randomize_ids_is_refused(store, edit):
    document = json.loads(trained().model)
    edit(document)
    manifest = trained().manifest.model_copy(update={"model": store.put(json.dumps(document).encode())})
    tokenizer = veritok.load_tokenizer(store.put_record(manifest), store)
    with pytest.raises(IntegrityError, match="not in canonical form"):
        tokenizer.decode(tokenizer.encode("the"))


@pytest.mark.parametrize("part", ["manifest", "model"])
def test_a_damaged_store_is_caught_and_nothing_damaged_is_cached(store, cache, part):
    digest = trained().save(store)
    target = digest if part == "manifest" else trained().manifest.model
    flip_a_bit(object_path(store.backend.root, target))
    with pytest.raises(IntegrityError, match=f"{target} is damaged"):
        veritok.load_tokenizer(digest, store)
    assert not (cache / object_key(target)).exists()


def test_a_damaged_cache_is_mended_from_the_store_and_never_used(store, cache):
    digest, model = trained().save(store), trained().manifest.model
    veritok.load_tokenizer(digest, store)
    flip_a_bit(object_path(cache, model))
    veritok.load_tokenizer(digest, store)
    assert (cache / object_key(model)).read_bytes() == trained().model

    flip_a_bit(object_path(cache, model))
    shutil.rmtree(store.backend.root)
    with pytest.raises(NotFoundError):
        veritok.load_tokenizer(digest, store)


def test_a_name_is_never_answered_from_the_cache(store):
    for kind in ("bpe", "wordpiece"):
        refs.set_ref(store, "mine", trained(kind).save(store))
        assert veritok.load_tokenizer("mine", store).digest == trained(kind).digest
    with pytest.raises(NotFoundError):
        veritok.load_tokenizer("yours", store)


@pytest.mark.parametrize("place", ["file", "file/cache"])
def test_a_cache_that_cannot_be_written_costs_only_a_warning(store, tmp_path, caplog, place):
    (tmp_path / "file").touch()
    assert veritok.load_tokenizer(trained().save(store), store, cache=tmp_path / place).vocab_size == 500
    assert "not cached" in caplog.text


def test_a_manifest_that_is_spelled_differently_cannot_pass_for_another_digest(store):
    trained().save(store)
    with pytest.raises(IntegrityError, match="not in canonical form"):
        veritok.load_tokenizer(store.put(trained().manifest.canonical() + b" "), store)


def test_a_cache_hit_opens_no_store_and_imports_nothing_heavy(store):
    digest = trained().save(store)
    veritok.load_tokenizer(digest, store)
    load = f"veritok.load_tokenizer('{digest}', 'http://127.0.0.1:1')"
    code = f"import sys, veritok; {load}.encode('a'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pyarrow", "fsspec", "httpx", "prefect", "numpy", "huggingface_hub", "fastokens"}


def test_it_loads_from_a_fetched_folder_given_as_the_ref_or_as_the_store(stories, fetched_stories, tmp_path):
    ways = [(fetched_stories,), (str(fetched_stories),), (stories.tokenizer, fetched_stories)]
    for number, arguments in enumerate(ways):
        assert veritok.load_tokenizer(*arguments, cache=tmp_path / str(number)).digest == stories.tokenizer


@pytest.mark.parametrize(
    ("ref", "advice"),
    [
        ("/", "top of a fetched folder"),
        ("hf:org/model", "import_tokenizer"),
        ("http://127.0.0.1:1/store/mine", "give it as the store"),
    ],
)
def test_what_is_no_ref_gets_advice(store, ref, advice):
    with pytest.raises(InputError, match=advice):
        veritok.load_tokenizer(ref, store)
