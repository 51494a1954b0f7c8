"""`veritok init` writes recipes that build the documents that a user meant."""

import gzip
import io
import json
import tarfile
import tomllib
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from tests import builds, support
from tests.chats import chat, stored
from tests.support import jsonl, prose, write
from tests.tools.test_reference import complaints
from veritok.configs.editions import NEWEST

TEXTS = [prose(n, 24) for n in range(3)]
ENGLISH = (
    "The ferry left the harbour before dawn, and the passengers slept on the benches with their coats over them. "
    "A boy who could not sleep went up to the bridge, where the captain showed him how to read the lights of other "
    "ships. By the time that they reached the island he had decided to be a sailor, which his mother did not like."
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(*words, output="recipe.toml"):
    outcome = support.run("init", *words, "-o", output)
    assert outcome.code == 0, outcome.err
    assert not Path("veritok-store").exists()
    tables = tomllib.loads(Path(output).read_text(encoding="utf-8"))
    assert tables["edition"] == NEWEST
    assert complaints(tables) == []
    return tables


def built(recipe="recipe.toml"):
    return builds.build(recipe, "store", until="corpus").rows


def texts(recipe="recipe.toml"):
    return [row["text"] for row in built(recipe)]


def pack(name, files):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
    elif name.endswith(".tar.gz"):
        with tarfile.open(name, "w:gz") as archive:
            for path, text in files.items():
                data = text if isinstance(text, bytes) else text.encode()
                (info := tarfile.TarInfo(path)).size = len(data)
                archive.addfile(info, io.BytesIO(data))
    else:
        for path, text in files.items():
            write(Path(name, path), text)


def save(name, records):
    if name.endswith((".parquet", ".feather")):
        (pq.write_table if name.endswith(".parquet") else pyarrow.feather.write_feather)(
            pa.Table.from_pylist(records), name
        )
    elif name.endswith(".csv"):
        rows = [records[0], *(record.values() for record in records)]
        write(Path(name), "Export of May, 2024\r\n\r\n" + "".join(";".join(map(str, row)) + "\r\n" for row in rows))
    elif name.endswith(".json"):
        write(Path(name), json.dumps(records, indent=1).encode("utf-16"))
    else:
        write(Path(name), gzip.compress(jsonl(records)))


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.json", "a.csv", "a.parquet", "a.feather"])
@pytest.mark.parametrize("text", ["Content", "review"])
def test_fields_are_found_under_other_names(name, text):
    save(
        name, [{"doc_id": f"d{n}", "Headline": f"H {n}", text: TEXTS[n], "link": f"u{n}", "stars": n} for n in range(3)]
    )
    init(name)
    assert [(row["id"], row["title"], row["url"], row["text"]) for row in built()] == [
        (f"data:d{n}", f"H {n}", f"u{n}", TEXTS[n]) for n in range(3)
    ]
    recipe = Path("recipe.toml").read_text()
    assert '# keep = ["stars"]' in recipe
    assert ("a guess" in recipe) == (text == "review")


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"answer": "An answer.", "question": "Why so?"}, "Why so?\n\nAn answer."),
        ({"instruction": "Do it.", "input": "", "output": "It is done."}, "Do it.\n\nIt is done."),
        ({"page": {"body": "In a nest."}, "note": "A longer text than the body is."}, "In a nest."),
        ({"text": "The text.", "title": ["a", "list"], "id": {"a": 1}, "url": True}, "The text."),
        ({"text": "The text.", "meta": {"text": "Not this."}}, "The text."),
    ],
)
def test_the_text_is_what_a_person_would_choose(record, expected):
    init(write(Path("a.jsonl"), jsonl([record])))
    assert texts() == [expected]


def test_a_single_column_with_commas_is_not_split():
    init(write(Path("a.csv"), "review\nGood, cheap, quick\nNot so good\nIt broke at once\n"))
    assert texts() == ["Good, cheap, quick", "Not so good", "It broke at once"]


def test_ids_that_repeat_across_files_lose_no_document():
    init(*(write(Path(f"{n}.jsonl"), jsonl([{"id": 1, "text": TEXTS[n]}])) for n in range(3)))
    assert texts() == TEXTS


def test_broken_records_are_said_to_be_dropped():
    write(Path("a.jsonl"), jsonl([{"text": TEXTS[0]}, {"text": None}]) + b"{broken\n")
    assert "2 of its first records" in support.run("init", "a.jsonl").err
    assert texts() == TEXTS[:1]


@pytest.mark.parametrize("name", ["data", "data.zip", "data.tar.gz"])
def test_each_format_in_a_folder_or_an_archive_is_a_source(name):
    files = {"a.jsonl": jsonl([{"body": TEXTS[0]}]), "b[1].jsonl": jsonl([{"text": TEXTS[1]}]), "x/c.md": TEXTS[2]}
    pack(name, {**files, "logo.png": "-"})
    assert len(init(name)["source"]) == 3
    assert sorted(texts()) == sorted(TEXTS)


@pytest.mark.parametrize("name", ["data", "data.zip"])
def test_a_datasets_test_split_and_readme_stay_out(name):
    splits = {f"{split}.jsonl": jsonl([{"id": 1, "text": split}]) for split in ("test", "train")}
    pack(name, {"README.md": "About it.", **splits})
    init(name)
    assert [(row["id"], row["text"]) for row in built()] == [("data:1", "train")]


def test_a_glob_of_two_formats_is_two_sources():
    pack("data", {"a.txt": TEXTS[0], "b.jsonl": jsonl([{"text": TEXTS[1]}])})
    assert [source["files"] for source in init("data/*")["source"]] == [["data/a.txt"], ["data/b.jsonl"]]
    assert texts() == TEXTS[:2]


def test_text_files_of_one_name_keep_apart():
    pack("a", {"notes.md": TEXTS[0]})
    pack("b", {"notes.md": TEXTS[1]})
    init("a", "b")
    assert [row["id"] for row in built()] == ["data:a/notes.md", "data:b/notes.md"]


@pytest.mark.parametrize("typed", ["in [1]/a.txt", "in [1]", "in*/*.txt", "./in [1]/../in [1]/a.txt"])
@pytest.mark.parametrize("output", ["out/deep/r.toml", "link/r.toml", "in [1]/r.toml"])
def test_paths_are_right_from_the_recipe(typed, output):
    write(Path("in [1]/a.txt"), TEXTS[0])
    Path("far/away").mkdir(parents=True)
    Path("link").symlink_to("far/away")
    init(typed, output=output)
    assert texts(output) == TEXTS[:1]


def test_names_stay_text():
    odd = '"]\n[corpus]\nmin_chars = 9999 # \\ \x1b[2J\x7f\u202e\u2028 {x} é𝄞'
    name = "a \"b\" 'c' # \\ é{x}.jsonl"
    write(Path(name), jsonl([{odd: TEXTS[0], f"other{odd}": 1}]))
    tables = init(name)
    assert (tables["source"]["files"], tables["source"]["text_field"]) == ([name], odd)
    assert all(line.isprintable() for line in Path("recipe.toml").read_text(encoding="utf-8").split("\n"))
    assert texts() == TEXTS[:1]


def test_wikis_get_markdown_and_a_name_needs_no_mirror(mirror):
    write(Path("dump.xml"), support.export([support.page(1, f"{TEXTS[0]}\n== Part ==\n{TEXTS[1]}")]))
    assert [source["markup"] for source in init("dump.xml", "simplewiki")["source"]] == ["markdown"] * 2
    mirror.publish("simplewiki", "20240801", [support.multistream(support.pages(1, 2), database="simplewiki")])
    result = builds.build("recipe.toml", "store", overrides={"source.mirror": mirror.url}, until="corpus")
    assert result.sources == {"testwiki": 1, "simplewiki": 1}
    assert "## Part" in result.rows[0]["text"]


def test_a_dumps_index_is_left_out():
    pack("dump", {"a-multistream.xml": support.export([support.page(1, TEXTS[0])]), "a-multistream-index.txt": "-"})
    init("dump")
    assert texts() == [f"# Page 1\n\n{TEXTS[0]}"]


def wet(*pages):
    header = "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Record-ID: <{}>\r\nContent-Length: {}\r\n\r\n"
    return "".join(f"{header.format(n, len(page.encode()))}{page}\r\n\r\n" for n, page in enumerate(pages))


def test_a_crawl_gets_filters_unless_they_lose_most_of_it():
    filters = init(write(Path("a.wet"), wet(ENGLISH, "Home | About us | Contact")))["source"]["filters"]
    assert [each["use"] for each in filters] == ["language", "gopher_repetition", "gopher_quality", "pii"]
    assert texts() == [ENGLISH]
    filters = init(write(Path("b.wet"), wet(ENGLISH[:107])), output="b.toml")["source"]["filters"]
    assert [each["use"] for each in filters] == ["language", "pii"]
    assert '# { use = "gopher_quality" },' in Path("b.toml").read_text()
    assert texts("b.toml") == [ENGLISH[:107]]


def test_a_format_and_an_encoding_can_be_given():
    write(Path("a.dat"), "café noir\nthé vert\n".encode("cp1252"))
    init("a.dat", "--format", "lines", "--encoding", "cp1252")
    assert texts() == ["café noir", "thé vert"]


def test_a_file_on_a_server_is_read_there(mirror):
    save(str(mirror.root / "a.parquet"), [{"body": text} for text in TEXTS])
    init(f"{mirror.url}/a.parquet")
    assert texts() == TEXTS


def test_the_schema_line_leads_to_the_schema():
    init("simplewiki")
    url = Path("recipe.toml").read_text().partition("\n")[0].removeprefix("#:schema ")
    assert json.loads(Path(unquote(urlsplit(url).path)).read_bytes()) == support.run("schema").json


def test_a_recipe_is_replaced_only_on_request():
    write(Path("recipe.toml"), "mine")
    outcome = support.run("init", "simplewiki")
    assert (outcome.code, "--force" in outcome.err, Path("recipe.toml").read_text()) == (2, True, "mine")
    assert init("simplewiki", "--force")["source"]["wiki"] == "simplewiki"


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("notes", None, "database name"),
        ("a.jsonl", None, "no such file"),
        ("a.jsonl", "", "is empty"),
        ("a.jsonl", '{"id": "a1", "score": 3}', "no field that holds text"),
        ("a.jsonl", '{"set": "a b", "messages": [{"content": "Hi there"}]}', "in 'messages', which is not always"),
        ("a.csv", f"1,{TEXTS[0]}\n2,{TEXTS[1]}\n", "no header"),
        ("a.csv", "text\ncafé noir\n".encode("cp1252"), "--encoding"),
        ("a.txt", "café noir\n".encode("cp1252"), "--encoding"),
        ("a.dat", "some words\n", "--format"),
        ("a.pdf", b"%PDF-1.4\0\0\0\0\0\0\0\0", "PDF"),
        ("a\nb.txt", "some words\n", "rename it"),
    ],
)
def test_what_would_not_build_is_refused_with_its_cause(name, data, cause):
    if data is not None:
        write(Path(name), data)
    outcome = support.run("init", name)
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err
    assert not Path("recipe.toml").exists()


@pytest.mark.parametrize(
    ("record", "field"),
    [
        (chat("Hi", "Hello", prompt="Hi", response="Hello"), None),
        (chat("Hi", "Hello", text="Hi Hello"), "messages"),
        ({"turns": chat("Hi", "Hello")["messages"]}, "turns"),
    ],
)
def test_conversations_get_a_tokenizer_with_a_template(record, field):
    write(Path("a.parquet"), support.parquet([record]))
    tables = init("a.parquet")
    assert tables["source"].get("text_field") == field
    assert tables["tokenizer"]["from"].endswith("-Instruct")
    assert stored(builds.build("recipe.toml", "store", until="corpus")) == [chat("Hi", "Hello")]


def test_both_usual_spellings_in_one_file_are_not_broken():
    write(Path("a.jsonl"), jsonl([chat("Hi", "Hello"), {"conversations": chat("Bye", "Goodbye")["messages"]}]))
    assert "on_error" not in init("a.jsonl")["source"]


def test_broken_conversations_are_dropped_unless_all_are():
    write(Path("a.jsonl"), jsonl([chat("Hi", "Hello"), chat("Hi")]))
    assert init("a.jsonl")["source"]["on_error"] == "drop"
    write(Path("b.jsonl"), jsonl([chat("Hi", "Hello", chosen="Good", rejected="Bad")]))
    assert "line 1: the record is preference data" in support.run("init", "b.jsonl", "-o", "b.toml").err
