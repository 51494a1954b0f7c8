import gzip
import threading
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import veritok
from tests import support
from tests.builds import build
from tests.veritok.formats.samples import warc, warc_record
from veritok._audit.report import AuditError, NotVerifiedError
from veritok.configs.loading import load_recipe
from veritok.errors import InputError, UnreachableError
from veritok.tasks.download import locate, stage
from veritok.tasks.download.crawl import MAX_FILES, spread

CRAWL = "CC-MAIN-2024-10"
TEXTS = [support.prose(number) for number in range(8)]
PARTS = [warc_record("conversion", text.encode(), number) for number, text in enumerate(TEXTS)]
LISTING = f"crawl-data/{CRAWL}/wet.paths.gz"

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.fixture
def server(crawl_mirror):
    crawl_mirror.paths = crawl_mirror.publish(CRAWL, PARTS)
    return crawl_mirror


def recipe(mirror, **keys):
    return {"name": "test", "source": {"crawl": CRAWL, "mirror": str(mirror), **keys}, "tokenizer": {"vocab_size": 300}}


def corpus(mirror, store, **keys):
    return build(recipe(mirror, **keys), store, until="corpus", name="test")


def located(mirror, **keys):
    return locate(load_recipe(recipe(mirror, **keys)).source[0], Path()).origins


def test_a_crawl_has_one_digest_from_a_server_a_folder_or_a_bucket(server, s3_store, tmp_path):
    bucket = veritok.storage.backends.open_backend(s3_store)
    for path in server.root.rglob("*.gz"):
        bucket.write(path.relative_to(server.root).as_posix(), [path.read_bytes()])
    first, *others = (corpus(each, tmp_path / str(n)) for n, each in enumerate([server.url, server.root, s3_store]))
    assert (first.column("text"), first.rows[0]["id"]) == (TEXTS, f"{CRAWL}:urn:test:0")
    assert [each.corpus for each in others] == [first.corpus] * 2
    assert corpus(f"{server.url}/", tmp_path / "0", crawl=CRAWL.lower(), format="wet").corpus == first.corpus


def test_the_pages_of_a_crawl_are_read_from_its_other_listing(server, tmp_path):
    server.publish(CRAWL, [warc(TEXTS[:2])], "warc")
    assert corpus(server.url, tmp_path, format="warc").column("text") == TEXTS[:2]


@pytest.mark.parametrize(
    ("choice", "numbers"), [(3, [0, 1, 2]), (99, range(8)), ("50%", [0, 2, 4, 6]), ("25 %", [0, 4]), ("0.01%", [0])]
)
def test_only_the_chosen_files_are_fetched(server, tmp_path, choice, numbers):
    assert corpus(server.url, tmp_path, crawl_files=choice).column("text") == [TEXTS[n] for n in numbers]
    assert len(server.requests) == 1 + len(numbers)


@given(st.integers(1, 300), st.data())
def test_a_share_is_spread_evenly_and_holds_each_smaller_one(total, data):
    count = data.draw(st.integers(1, total))
    chosen = spread(range(total), count)
    assert len(chosen) == count
    assert set(spread(range(total), count - 1)) < set(chosen)
    assert all(0 < after - before <= 2 * total / count for before, after in pairwise([*chosen, total]))


def test_a_crawl_needs_no_setting_and_yields_to_any():
    loaded = load_recipe({"source": {"crawl": CRAWL}, "shards": {"bos": True}})
    source = loaded.source[0]
    assert (source.mirror, source.format) == ("https://data.commoncrawl.org", "wet")
    assert (source.unit_size, loaded.shards.size, load_recipe(loaded)) == (2**26, 2**28, loaded)
    changed = load_recipe(loaded, {"source.unit_size": "8MiB", "shards.size": "64MiB"})
    assert (changed.source[0].unit_size, changed.shards.size) == (2**23, 2**26)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"crawl": "CC-MAIN-2024-1"}, "with its year and week"),
        ({"crawl": "../CC-MAIN-2024-10"}, "with its year and week"),
        ({"crawl": "CC-MAIN-2024-11"}, "has no crawl CC-MAIN-2024-11"),
        ({"format": "wat"}, '"wet" for its plain text'),
        ({"files": "a", "crawl_files": 1}, "take out one"),
        ({"wiki": "enwiki"}, "takes no wiki"),
        ({"corpus": "other"}, "takes no crawl"),
        ({"crawl": None, "files": "a", "crawl_files": 1}, "give crawl"),
        *(({"crawl_files": value}, "a share of them") for value in (0, 0.5, 1.0, True, "0%", "101%", "half")),
    ],
)
def test_a_mistake_is_named(server, keys, message):
    with pytest.raises(InputError, match=message):
        located(server.url, **keys)


def test_an_old_edition_has_no_crawls():
    with pytest.raises(InputError, match="crawl needs edition 3"):
        load_recipe({"edition": 2, "source": {"crawl": CRAWL}})


@pytest.mark.parametrize(
    "line", ["../a.gz", "a/../../b.gz", "/etc/a.gz", "http://other/a.gz", "a/%2e%2e/b", "a\\b", "a?b=c", "a" * 600]
)
def test_no_listed_path_leaves_the_mirror(server, line):
    (server.root / LISTING).write_bytes(gzip.compress(f"a.gz\n{line}\n".encode()))
    with pytest.raises(UnreachableError, match="line 2 is not a plain path"):
        located(server.root)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gzip.compress(b"a\nb\n")[:-5], "not a whole gzip file"),
        (lambda: b"<html>Sign in</html>", "not a whole gzip file"),
        (lambda: gzip.compress(b"\n"), "is empty"),
        (lambda: gzip.compress(b"a\na\n"), "repeats"),
        (lambda: gzip.compress(b"a\n" * (MAX_FILES + 1), 1), "passes the limit"),
        (lambda: gzip.compress(b"a" * 2**20) * 2000, "passes the limit"),
    ],
)
def test_a_listing_that_is_broken_or_huge_is_refused(server, make, message):
    (server.root / LISTING).write_bytes(make())
    with pytest.raises(UnreachableError, match=message):
        located(server.root)


def test_a_listing_that_was_edited_on_windows_is_the_same(server):
    before, listing = located(server.root), server.root / LISTING
    listing.write_bytes(gzip.compress(b"\xef\xbb\xbf" + gzip.decompress(listing.read_bytes()).replace(b"\n", b"\r\n")))
    assert located(server.root) == before


def test_403_means_wait_for_the_listing_a_file_its_rest_and_its_stamp(server, tmp_path, caplog):
    server.fail("paths", status=403, times=10)
    server.fail("00000", cut_after=50)
    server.fail("00000", status=403, times=10)
    first = corpus(server.url, tmp_path)
    assert (first.column("text"), server.gets("00000")[-1].headers["Range"]) == (TEXTS, "bytes=50-")
    assert "check the name" in caplog.text
    server.requests.clear()
    server.fail("00001", status=403, times=10)
    assert corpus(server.url, tmp_path).corpus == first.corpus
    assert {request.headers["Range"] for request in server.gets("part-")} == {"bytes=0-0"}


@pytest.mark.parametrize("slow", [0, 1])
def test_an_error_is_reported_while_an_earlier_file_is_still_waited_for(server, tmp_path, monkeypatch, slow):
    over, download = threading.Event(), stage.download

    def held_up(store, origin, on_bytes):
        if origin.name == server.paths[slow].name:
            over.wait()
        return download(store, origin, on_bytes)

    monkeypatch.setattr(stage, "download", held_up)
    server.paths[-1].unlink()
    try:
        with pytest.raises(UnreachableError, match="doesn't have it"):
            corpus(server.url, tmp_path)
    finally:
        over.set()


def test_a_second_run_fetches_nothing_and_runs_no_step_even_after_gc(server, tmp_path):
    first = corpus(server.url, tmp_path)
    assert veritok.gc(tmp_path, delete=True).objects
    again = corpus(server.url, tmp_path)
    assert (again.corpus, again.steps["run"], len(server.gets("part-"))) == (first.corpus, 0, len(PARTS))


def test_a_trial_fetches_only_the_files_that_it_needs(server, tmp_path):
    assert corpus(server.url, tmp_path, limit=2).column("text") == TEXTS[:2]
    assert len(server.gets("part-")) == 2


def test_the_manifest_names_the_crawl_and_is_audited_and_copied_without_the_mirror(server, tmp_path):
    built = build(recipe(server.url, crawl_files="50.0%"), tmp_path / "store")
    [source] = built.manifest(built.corpus).recipe["source"]
    assert (source["crawl"], source["crawl_files"], "mirror" in source) == (CRAWL, "50%", False)
    server.stop()
    assert support.run("copy", "test", tmp_path / "copy", "--store", built.store).code == 0
    assert veritok.audit(built.dataset, tmp_path / "copy", all=True, workers=1).ok


def test_a_refresh_notices_a_file_that_changed(server, tmp_path):
    statuses = [veritok.refresh(recipe(server.url), tmp_path, workers=1).status for _ in range(2)]
    server.paths[3].write_bytes(gzip.compress(warc_record("conversion", b"Another text.", 3)))
    assert [*statuses, veritok.refresh(recipe(server.url), tmp_path, workers=1).status] == [
        "moved",
        "unchanged",
        "moved",
    ]
    assert len(server.gets("part-")) == len(PARTS) + 1


@pytest.mark.parametrize("keys", [{}, {"crawl_files": "50%"}, {"limit": 3}])
def test_an_audit_upstream_compares_every_byte_with_the_auditors_mirror(server, tmp_path, keys):
    def audit():
        return veritok.audit("test", tmp_path, sample=1, mirror=server.url, workers=1)

    corpus(server.root, tmp_path, **keys)
    caveats = " ".join(audit().caveats)
    assert ("upstream" in caveats, "only 50% of them" in caveats) == (False, "crawl_files" in keys)
    server.paths[0].write_bytes(server.paths[0].read_bytes() + gzip.compress(PARTS[1]))
    with pytest.raises(AuditError, match=f"is not .*the crawl {CRAWL} on .*: file 0 is not part-00000"):
        audit()
    (server.root / LISTING).unlink()
    with pytest.raises(NotVerifiedError, match="has no crawl"):
        audit()


def test_a_plan_asks_about_a_few_files_of_a_snapshot(server, tmp_path):
    server.publish(CRAWL, [warc_record("conversion", f"{n} {TEXTS[0]}".encode(), n) for n in range(640)])
    size = sum(path.stat().st_size for path in server.root.rglob("part-*"))
    path = support.write(tmp_path / "a.toml", f'[source]\ncrawl = "{CRAWL}"\nmirror = "{server.url}"')
    plan = support.run("plan", path, "--set", "tokenizer.vocab_size=300", "--store", tmp_path / "store", "--json").json
    assert len({request.path for request in server.requests}) == 1 + 32
    assert (len(plan["files"]), plan["is_exact"], plan["estimate"]["documents"]) == (640, False, 640)
    assert plan["download_bytes"] == pytest.approx(size, rel=0.02)


@pytest.mark.parametrize("format", [None, "wet"])
def test_a_listing_that_is_given_as_a_file_points_to_the_key(server, project, format):
    assert f'crawl = "{CRAWL}" and format = "wet"' in project.refusal(str(server.root / LISTING), format=format)
    assert project.build(str(server.root / LISTING), format="lines").documents == len(PARTS)


@pytest.mark.parametrize(
    ("name", "start", "encoding"),
    [("wet.paths.txt", "", "utf-8"), ("wet.paths", "", "utf-16"), ("wat.paths", "https://mirror.example/", "utf-8")],
)
def test_so_does_a_listing_as_people_save_it(project, tmp_path, name, start, encoding):
    (tmp_path / name).write_text(f"{start}crawl-data/{CRAWL}/segments/1.0/{name[:3]}/a.gz\n", encoding)
    assert f'crawl = "{CRAWL}" and format = "wet"' in project.refusal(str(tmp_path / name))


@pytest.mark.parametrize("words", [[], ["--format", "warc"], ["--preset", "fineweb"]])
def test_init_writes_a_recipe_for_a_few_files_of_a_crawl(tmp_path, words):
    outcome = support.run("init", CRAWL.lower(), "-o", tmp_path / "a.toml", *words)
    assert outcome.code == 0, outcome.err
    [source] = load_recipe(tmp_path / "a.toml").source
    assert (source.crawl, source.crawl_files, source.format) == (CRAWL, 10, "warc" if "warc" in words else "wet")
    assert source.filters
