"""Folders and archives: which files are read, and what their documents are called."""

import gzip
import os
import sys

import pytest

from tests import builds, support
from tests.support import jsonl
from tests.veritok.formats.samples import tarred, zipped
from veritok.errors import InputError
from veritok.storage import manifests
from veritok.tasks.curate import pack
from veritok.tasks.extract import jobs, steps

NOTES = {"a.md": "First.", "sub/é.txt": "Second."}
CLUTTER = dict.fromkeys([".DS_Store", "__MACOSX/._a.md", ".git/HEAD.md", "~$a.md", "logo.png"], "\0\0\0")
PACKINGS = {"folder": None, "zip": zipped, "tar": tarred, "tar.gz": lambda files: tarred(files, "w:gz")}


@pytest.fixture(params=PACKINGS)
def build(request, project):
    """Builds files as a folder, or as one kind of archive."""

    def build(files, **settings):
        packing = PACKINGS[request.param]
        given = packing(files) if packing else project.add(files)[0].removesuffix(next(iter(files)))
        return [(row["id"], row["title"], row["text"]) for row in project.build(given, **settings).rows]

    return build


def test_documents_are_named_by_their_paths_and_clutter_is_passed_over(build, caplog):
    assert build(NOTES | CLUTTER) == [(f"data:{path}", path, text) for path, text in NOTES.items()]
    assert "passed over 1 file in no known format (.png)" in caplog.text


def test_a_readme_beside_tables_is_not_read(build):
    files = {"README.md": "About.", "a.csv": "text\nOne.\n", "b.csv.gz": gzip.compress(b"x;text\n1;Two.\n")}
    assert [text for _, _, text in build(files)] == ["One.", "Two."]


def test_members_choose_among_formats(build):
    files = {**NOTES, "b.jsonl": jsonl([{"text": "Third."}]), "c.rst": "Fourth."}
    with pytest.raises(InputError, match="members = "):
        build(files)
    assert build(files, members="*.rst", format="text") == [("data:c.rst", "c.rst", "Fourth.")]


def test_a_broken_record_is_named_with_its_file(build):
    with pytest.raises(InputError, match=r"sub/b\.jsonl, line 2: not valid JSON"):
        build({"sub/b.jsonl": '{"text": "One."}\n{oops\n'})


def test_splits_are_not_mixed_unasked(build):
    files = {f"data/{split}-0.jsonl": jsonl([{"text": f"For {split}."}]) for split in ("test", "train")}
    with pytest.raises(InputError, match="holds the splits test, train"):
        build(files)
    assert [text for _, _, text in build(files, members="*train*")] == ["For train."]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (zipped(NOTES)[:-30], "cut or corrupt zip file"),
        (tarred(NOTES)[:1100], "cut or corrupt tar file"),
        (tarred(NOTES) * 2, "goes on after the end"),
        (zipped({"inner.zip": zipped(NOTES)}), "an archive inside an archive"),
        (zipped({"[Content_Types].xml": "<Types/>"}), "is a workbook"),
        (zipped({"logo.png": "\0"}), "has no file with the suffix of a format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused(corpora, data, message):
    assert message in corpora.refusal(data)


@pytest.mark.parametrize(("edition", "ids"), [(1, ["data:#1", "data:#2"]), (2, ["data:n2.md", "data:n3.md"])])
def test_from_edition_2_on_deleting_a_file_changes_no_other_id(corpora, edition, ids):
    assert corpora.build({"n2.md": "Two.", "n3.md": "Three."}, edition=edition).column("id") == ids


def test_two_files_cannot_share_an_id(corpora):
    assert "would have the id 'n.md'" in corpora.refusal({"a/n.md": "One.", "b/n.md": "Two."}, edition=2)


def test_small_files_share_jobs_and_give_the_digest_of_a_job_each(tmp_path, monkeypatch):
    for number in range(40):
        support.write(tmp_path / f"notes/{number:02}.md", support.prose(number % 30, 12 + number % 30 * 5))
    support.write(tmp_path / "notes/20.zip", zipped(NOTES))
    recipe = builds.recipe(tmp_path / "notes", corpus={"validation": 0.3, "min_chars": 150})
    monkeypatch.setattr(pack, "_GROUP_BYTES", 1000)
    monkeypatch.setattr(manifests, "MAX_SHARD_ROWS", 7)
    together = builds.build(recipe, tmp_path / "together")
    monkeypatch.setattr(jobs, "_GROUP_FILES", 1)
    apart = builds.build(recipe, tmp_path / "apart")
    assert together.dataset == apart.dataset
    assert apart.stages["extract"]["run"] - together.stages["extract"]["run"] == 38


def test_small_files_of_lines_share_jobs_and_give_the_digest_of_a_job_each(tmp_path, monkeypatch):
    for number in range(30):
        records = [{"text": support.prose(n % 50, 12 + n % 50 * 2)} for n in range(number * 3, number * 3 + number % 6)]
        data = jsonl(records) + b"\n"
        support.write(tmp_path / f"notes/{number:02}.jsonl", gzip.compress(data) if number == 20 else data)
    recipe = builds.recipe(tmp_path / "notes", corpus={"validation": 0.3, "min_chars": 150})
    monkeypatch.setattr(pack, "_GROUP_BYTES", 1000)
    monkeypatch.setattr(steps, "_GROUP_CHARS", 5000)
    monkeypatch.setattr(manifests, "MAX_SHARD_ROWS", 7)
    together = builds.build(recipe, tmp_path / "together")
    monkeypatch.setattr(steps, "_SMALL_BYTES", 0)
    apart = builds.build(recipe, tmp_path / "apart")
    assert together.dataset == apart.dataset
    assert together.stages["extract"]["run"] == 5


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_no_text_in_this_locale_is_spelt_out(project):
    (path,) = project.add({os.fsdecode(b"caf\xe9.md"): "Text."})
    assert project.build(os.path.dirname(path)).rows[0]["id"] == "data:caf\\xe9.md"
