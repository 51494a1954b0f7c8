"""The `url` filter's `block_files`, as people save them and as public lists are written."""

import gzip
import json
import pickle
from pathlib import Path

import pytest

from tests import builds
from veritok._curation.filters import url
from veritok.configs.loading import load_recipe
from veritok.errors import DamagedObjectError, InputError
from veritok.storage.store import Store, object_key
from veritok.tasks.curate.filter import FilterChain

LIST = """\
# Sites à éviter

SPAM.Example
  *.wild.example   # and all below it
https://www.shop.example/
forum.example/Off%20Topic/
app.example/#/spam
-odd_name-.blogs.example
192.0.2.7
zip
www.test
127.0.0.1 localhost
::1\tlocalhost ip6-localhost
fe80::1%lo0 localhost
0.0.0.0 0.0.0.0
0.0.0.0 example
0.0.0.0 ads.example
127.0.0.1\tone.example  Two.example #trackers
\ufeffjoined.example
last.example"""
BLOCKED = [
    *("spam.example", "a.b.spam.example/x", "a.wild.example", "shop.example", "forum.example/Off Topic/1"),
    *("app.example/#/spam", "-odd_name-.blogs.example", "192.0.2.7:80/x", "a.zip", "ads.example", "one.example"),
    *("two.example", "joined.example", "last.example"),
]
KEPT = ["nospam.example", "spam.example.test", "forum.example/news", "app.example/#/news", "blogs.example", "localhost"]
FILTERS = [{"use": "url", "block_files": "list"}]


@pytest.fixture(autouse=True)
def _pages(project):
    project.write("data/a.jsonl", [{"text": f"On {site}.", "url": f"https://{site}"} for site in BLOCKED + KEPT])


@pytest.mark.parametrize(
    "saved",
    [
        LIST.encode(),
        LIST.replace("\n", "\r\n").encode("utf-8-sig"),
        LIST.replace("\n", "\r\n").encode("utf-16"),
        LIST.replace("\ufeff", "").encode("cp1252"),
        gzip.compress(LIST.encode()),
    ],
    ids=["plain", "Notepad", "PowerShell", "cp1252", "gzip"],
)
def test_a_list_is_read_however_it_was_saved(project, saved):
    project.write("list", saved)
    built = project.build(filters=FILTERS)
    assert built.column("url") == [f"https://{site}" for site in KEPT]
    assert {row[1:] for row in built.drops} == {("url", "block_files")}


def test_several_lists_pass_both_audits_and_a_change_is_noticed(project):
    project.write("list", LIST)
    project.write("empty", "")
    filters = [{"use": "url", "block_files": [Path("list"), "empty"]}]
    assert project.build(filters=filters).documents == len(KEPT)
    assert project.passes_both_audits()
    project.write("list", "spam.example\n")
    assert project.build(filters=filters).dropped == {"url": 2}


@pytest.mark.parametrize(
    "line",
    ["||spam.example^", "<!DOCTYPE html>", "a.example,adult", "a.example b.example", "/ads/", "a.tar/\0", "a" * 70_000],
    ids=lambda line: repr(line[:20]),
)
def test_another_kind_of_line_is_named(project, line):
    project.write("list", f"# Sites\nspam.example\n{line}\n")
    assert "list, line 3: expected a site" in project.refusal(filters=FILTERS)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"# Nothing yet\n", "there is no site in list"),
        (gzip.compress(LIST.encode())[:-9], "list is cut short"),
        (gzip.compress(b"spam.example\n" * 90_000), "over the limit of 1 MiB"),
    ],
    ids=["empty", "cut", "large"],
)
def test_a_list_that_is_empty_cut_or_too_large_is_refused(project, monkeypatch, saved, message):
    monkeypatch.setattr(url, "MAX_LIST_CHARS", 2**20)
    project.write("list", saved)
    assert message in project.refusal(filters=FILTERS)


def test_a_file_given_as_a_site_is_pointed_to_block_files(project):
    assert "in block_files" in project.refusal(filters=[{"use": "url", "block": "blocklist.txt"}])


def stored(store, name, data):
    (each,) = load_recipe(builds.recipe("a", source={"filters": {"use": "url", "block_files": name}})).source[0].filters
    return each.with_files({name: [(name, store.put(data))]})


def test_a_worker_names_a_list_without_its_secrets(tmp_path):
    store = Store.open(tmp_path / "store")
    sent = pickle.dumps(stored(store, "https://ann:secret@lists.example/hosts?key=secret", b"||a.example^"))
    assert b"secret" not in sent
    with pytest.raises(InputError, match=r"https://lists\.example/hosts, line 1"):
        FilterChain(store, [pickle.loads(sent)], 3)


def test_a_list_is_checked_and_is_loaded_once_for_all_jobs(tmp_path):
    store = Store.open(tmp_path / "store")
    each = stored(store, "list", b"a.example")
    job = pickle.dumps((store, [each], 3))
    FilterChain(*pickle.loads(job))
    store.backend.write(object_key(each.files[0]), [b"b.example"])
    FilterChain(*pickle.loads(job))
    with pytest.raises(DamagedObjectError):
        FilterChain(Store.open(tmp_path / "store"), [each], 3)


def test_lists_may_be_a_glob_or_a_folder_without_suffixes(project):
    records = [{"id": site, "url": f"https://{site}.example/", "text": f"On {site}."} for site in "abcd"]
    files = {"a.jsonl": "".join(json.dumps(record) + "\n" for record in records)}
    for name, site in {"ut1/adult/domains": "a", "ut1/drugs/domains": "b", "more/urls": "c"}.items():
        project.write(name, f"{site}.example\n")
    filters = [{"use": "url", "block_files": ["ut1/*/domains", "more"]}]
    assert project.build(files, name="s", filters=filters).column("id") == ["s:d"]
    project.write("more/expressions", "(a|b)\n")
    assert "expressions in more, line 1" in project.refusal(files, filters=filters)


@pytest.mark.parametrize("key", ["block", "block_files"])
@pytest.mark.parametrize("site", ["пример.рф", "ПРИМЕР.рф", "xn--e1afmkfd.xn--p1ai"])
def test_an_international_site_is_blocked_in_either_spelling(project, key, site):
    hosts = ["пример.рф/é", "a.ПРИМЕР.РФ", "xn--e1afmkfd.xn--p1ai/x", "примеры.рф"]
    project.write("data/a.jsonl", [{"url": f"https://{host}", "text": host} for host in hosts])
    project.write("list", site)
    filters = [{"use": "url", key: site if key == "block" else "list"}]
    assert project.build(filters=filters).column("text") == hosts[-1:]
    assert (project.build(filters=filters, edition=2).column("text") == hosts[-1:]) == (key == "block_files")
