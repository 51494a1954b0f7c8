import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import veritok
from tests.tokenizer_kit import TYPES, corpus, trained
from veritok.errors import IntegrityError, NotFoundError
from veritok.storage import refs
from veritok.storage.store import object_key


def damage(root, digest):
    path = root / object_key(digest)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("kind", TYPES)
def test_a_tokenizer_loads_by_digest_name_or_prefix(store, kind):
    digest = trained(kind).save(store)
    refs.set_ref(store, "mine", digest)
    for ref in (digest, "mine", digest[7:19]):
        tokenizer = veritok.load_tokenizer(ref, store.backend.root)
        assert tokenizer.digest == digest
        assert [tokenizer.encode(corpus()[0])] == trained(kind).engine.encode([corpus()[0]])


def test_it_loads_from_a_static_web_server_and_offline_afterwards(store):
    digest = trained().save(store)
    refs.set_ref(store, "mine", digest)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=store.backend.root)
    ) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert veritok.load_tokenizer("mine", url).digest == digest
        finally:
            server.shutdown()
    assert veritok.load_tokenizer(digest, url).vocab_size == 500


@pytest.mark.parametrize("part", ["manifest", "model"])
def test_a_damaged_store_is_caught_and_nothing_damaged_is_cached(store, cache, part):
    digest = trained().save(store)
    target = digest if part == "manifest" else trained().manifest.model
    damage(store.backend.root, target)
    with pytest.raises(IntegrityError, match=f"{target} is damaged"):
        veritok.load_tokenizer(digest, store)
    assert not (cache / object_key(target)).exists()


def test_a_damaged_cache_is_mended_from_the_store_and_never_used(store, cache):
    digest, model = trained().save(store), trained().manifest.model
    veritok.load_tokenizer(digest, store)
    damage(cache, model)
    veritok.load_tokenizer(digest, store)
    assert (cache / object_key(model)).read_bytes() == trained().model

    damage(cache, model)
    shutil.rmtree(store.backend.root)
    with pytest.raises(IntegrityError):
        veritok.load_tokenizer(digest, store)


def test_a_name_is_never_answered_from_the_cache(store):
    for kind in ("bpe", "wordpiece"):
        refs.set_ref(store, "mine", trained(kind).save(store))
        assert veritok.load_tokenizer("mine", store).digest == trained(kind).digest
    with pytest.raises(NotFoundError):
        veritok.load_tokenizer("yours", store)


def test_a_cache_that_cannot_be_written_costs_only_a_warning(store, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert veritok.load_tokenizer(trained().save(store), store, cache=tmp_path / "file/cache").vocab_size == 500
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
