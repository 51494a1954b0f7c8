"""Files that are empty, or in which a crash or an unfinished download left zeros."""

import base64
import hashlib

import pytest

from tests import support
from tests.support import COMPRESSORS, jsonl, parquet
from tests.veritok.formats import samples
from veritok.configs.editions import NEWEST

RECORDS = [{"id": str(number), "text": support.prose(number)} for number in range(80)]
TEXTS = [record["text"] for record in RECORDS]
LINES = "\n".join(TEXTS).encode()
NOTES = {f"{number:02}.md": text for number, text in enumerate(TEXTS)}
FILES = {
    "a.jsonl": jsonl(RECORDS),
    "a.json": samples.indented(RECORDS).encode(),
    "a.csv": samples.delimited(RECORDS).encode(),
    "one-column.csv": b"text\n" + LINES,
    "utf-16.csv": samples.delimited(RECORDS).encode("utf-16"),
    "a.lines": LINES,
    "a.txt": LINES,
    "a.py": LINES,
    "a.html": samples.web_page(LINES.decode()).encode(),
    "a.xml": support.export(support.pages(80)),
    "a.wet": samples.wet([LINES.decode()]),
    "a.warc": samples.warc([LINES.decode()]),
    "many.warc": samples.warc(TEXTS),
    "a.parquet": parquet(RECORDS, compression="none"),
    "a.arrow": samples.arrow(RECORDS),
    "a.zip": samples.zipped(NOTES),
    "a.tar": samples.tarred(NOTES),
    "lines.tar": samples.tarred({"a.jsonl": jsonl(RECORDS)}),
}
SUFFIXES = {"none": "", "bz2": ".bz2", "gzip": ".gz", "xz": ".xz", "zstd": ".zst"}


def zeroed(data, start, size=None):
    return data[:start] + bytes(len(data[start:][:size])) + data[start:][size or len(data) :]


def settings(name):
    """Dropping broken records must not hide damage. In a table, it is all that damage shows as."""
    is_table = name.endswith((".parquet", ".arrow"))
    return {
        "edition": NEWEST,
        "on_error": "stop" if is_table else "drop",
        "format": "lines" if ".lines" in name else None,
    }


@pytest.mark.parametrize("size", [None, 1024], ids=["to the end", "in the middle"])
@pytest.mark.parametrize("name", FILES)
def test_zeros_stop_the_build(corpora, name, size):
    data = FILES[name]
    assert corpora.refusal({name: zeroed(data, len(data) // 1024 * 512, size)}, **settings(name)).startswith(name)


@pytest.mark.parametrize("name", FILES)
def test_the_same_files_build_when_they_are_whole(corpora, name):
    assert corpora.build({name: FILES[name]}, **settings(name)).rows


@pytest.mark.parametrize("start", [20_000, 16_384 - 8, len(LINES) - 3])
def test_the_refusal_gives_the_place_wherever_units_end(corpora, start):
    assert f"null bytes from byte {start:,} on" in corpora.refusal(zeroed(LINES, start, 16), format="lines")


@pytest.mark.parametrize("compression", ["bz2", "gzip", "xz", "zstd"])
def test_zeros_in_place_of_a_stream_or_inside_the_compression_stop_the_build(corpora, compression):
    pack = COMPRESSORS[compression]
    first, second, third = (pack(jsonl(RECORDS[start::3])) for start in range(3))
    for rest in third, b"":
        assert f"null bytes from byte {len(first):,} on" in corpora.refusal(first + bytes(len(second)) + rest)
    assert "null bytes" in corpora.refusal(pack(zeroed(LINES, 20_000)), format="lines")
    assert len(corpora.build(first + bytes(4) + second + third + bytes(8)).rows) == len(RECORDS)


def test_a_stray_null_byte_is_text(corpora):
    assert corpora.build(LINES + b"\nA\0\0b\0", format="lines").column("text")[-1] == "A\0\0b\0"


def test_a_crawl_may_hold_zeros_that_were_served(corpora):
    block = b"Padded." + bytes(600)
    digest = base64.b32encode(hashlib.sha1(block, usedforsecurity=False).digest()).decode()
    page = samples.warc_record(
        "conversion", block, 9, f"Content-Type: text/plain\r\nWARC-Block-Digest: sha1:{digest}\r\n"
    )
    image = samples.response(bytes(600), content_type="image/bmp")
    assert len(corpora.build(samples.warc(TEXTS[:1]) + image + page, format="warc").rows) == 2
    assert "null bytes in record 1" in corpora.refusal(page.replace(b"Padded", bytes(6)), format="warc")


def test_zeros_in_a_zip_files_directory_lose_no_member(corpora):
    data = FILES["a.zip"]
    assert "corrupt zip" in corpora.refusal(zeroed(data, data.rindex(b"40.md"), 5))


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.lines", "a.xml", "a.wet", "a.warc", "a.arrow"])
def test_an_empty_part_stops_the_build(corpora, name, compression):
    pack, other = COMPRESSORS[compression], f"b{name}{SUFFIXES[compression]}"
    for nothing in b"", pack(b""):
        assert corpora.refusal({name: FILES[name], other: nothing}, **settings(name)).startswith(f"{other} is empty")


@pytest.mark.parametrize("pack", [samples.zipped, samples.tarred])
def test_an_empty_member_stops_the_build_unless_it_is_not_read(project, pack):
    project.write("data/a", pack({"README.md": "", "a.jsonl": FILES["a.jsonl"]}))
    assert len(project.build().rows) == len(RECORDS)
    assert project.passes_both_audits()
    project.write("data/a", pack({"a.jsonl": FILES["a.jsonl"], "b.jsonl": ""}))
    assert "b.jsonl is empty" in project.refusal()


def test_a_part_that_spark_left_empty_can_be_left_out(project):
    for name, data in {"_SUCCESS": "", "part-00000.json": "", "part-00001.json": FILES["a.jsonl"]}.items():
        project.write(f"data/{name}", data)
    refusal = project.refusal("data", on_error="drop")
    assert all(words in refusal for words in ("part-00000.json is empty", "Spark", "delete it", "members"))
    assert len(project.build("data", members=["part-00001.json"]).rows) == len(RECORDS)


def test_an_empty_note_is_in_the_ledger_unless_it_should_be_compressed(corpora):
    assert corpora.build({"a.md": "Text.", "b.md": ""}, edition=NEWEST).drops == [("data:b.md", "too_short", "")]
    assert "b.md.gz is empty" in corpora.refusal({"a.md": "Text.", "b.md.gz": ""})


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_an_empty_answer_of_a_server_stops_the_build(project, serve_folder, name):
    project.write(name, FILES[name])
    project.write(f"b{name}", "")
    url = serve_folder(project.folder)
    outcome = project.run("build", project.write("r.toml", f'source.files = ["{url}/{name}", "{url}/b{name}"]'))
    assert (outcome.code, f"b{name} is empty" in outcome.err) == (2, True)


PASSED_ONCE = {
    "empty": {"a.jsonl": FILES["a.jsonl"], "b.jsonl": b""},
    "zeros": {"a.csv": zeroed(FILES["a.csv"], 20_000)},
    "stream": {"a.jsonl.gz": COMPRESSORS["gzip"](FILES["a.jsonl"]) + bytes(999)},
    "tar": {"a.tar": zeroed(FILES["a.tar"], FILES["a.tar"].index(b"40.md"))},
    "escapes": {"a.csv": b'text\n"A 5\\"\ndisk"\n'},
    "splits": {"a.zip": samples.zipped(dict.fromkeys(["train.jsonl", "eval.jsonl"], FILES["a.jsonl"]))},
}


@pytest.mark.parametrize("kind", PASSED_ONCE)
def test_a_corpus_that_an_early_release_stored_in_spite_of_it_passes_its_audits(project, monkeypatch, kind):
    for name, data in PASSED_ONCE[kind].items():
        project.write(f"data/{name}", data)
    with monkeypatch.context() as patch:  # as release 0.2 built it
        patch.setattr("veritok.configs.recipe.Recipe.is_old_rerun", True)
        project.build(edition=2)
    assert project.passes_both_audits()
    assert project.refusal(edition=2)
