import json
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

import veritok
from tests import builds
from tests.fasttext_kit import library_scores, quality_model, text_like
from tests.support import prose, snapshot
from veritok._cli import run
from veritok.errors import InputError

MARKUP = "</p></pre><script>document.title='ran'</script><img src=x> \" ' & {{ 7*7 }} $(true)"


class Page(HTMLParser):
    """A page's tags, and by the `id` of each section, its text and the text of its elements of some kinds."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.samples, self.commands, self.bars = set(), {}, [], [], []
        self._section = self._into = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags |= {tag, *attributes}
        if tag in ("section", "title"):
            self._section = attributes.get("id", tag)
        if tag == "pre" or attributes.get("class") == "tokens":
            self._into = self.commands if tag == "pre" else self.samples
            self._into.append("")
        if attributes.get("title", "").startswith("From "):
            self.bars.append(int(attributes["title"].split()[2]))

    def handle_endtag(self, tag):
        if tag in ("p", "pre"):
            self._into = None
        if tag == "title":
            self._section = None

    def handle_data(self, data):
        self.text[self._section] = " ".join([*self.text.get(self._section, "").split(), *data.split()])
        if self._into is not None:
            self._into[-1] += data


def page_of(ref, store, folder):
    return Page(veritok.write_report(ref, folder / "report.html", store).path.read_text("utf-8"))


@pytest.fixture(scope="module")
def marked_up(stories):
    """Markup in an id, a title, a text and a licence, kept and dropped."""
    rows = [{"id": f"{MARKUP}{n}", "title": MARKUP, "text": MARKUP} for n in range(2)]
    return stories.rebuild(
        "marked-up", {"odd": rows}, license=MARKUP, corpus__validation=0.0, tokenizer__vocab_size=262
    )


def test_the_page_shows_the_chain_and_counts_every_document(stories, tmp_path):
    page, manifest = (
        page_of("stories", stories.store, tmp_path),
        veritok.open_dataset("stories", stories.store).manifest,
    )
    for root in manifest.raw.root, manifest.text.root, manifest.tokens.root, manifest.ledger.root, manifest.chain:
        assert root[:12] in page.text["chain"]
    assert f"{manifest.bytes_per_token:.2f} bytes a token" in page.text["chain"]
    assert sum(page.bars) == 3 * 180
    assert str(stories.store) not in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("kind", ["bpe", "sentencepiece-bpe"])
def test_the_coloured_tokens_spell_the_text_of_each_source(stories, tmp_path, kind):
    stories.rebuild("spelled", tokenizer__type=kind, tokenizer__vocab_size=310)
    samples = page_of("spelled", stories.store, tmp_path).samples
    assert len(samples) == 4
    for sample, source in zip(samples, ["foxes", "foxes", "owls", "owls"], strict=True):
        start = sample.removesuffix(" …").removesuffix("</s>")
        assert len(start) > 20
        assert any(row["text"].startswith(start) for row in stories.records[source])


def test_a_wikis_funnel_and_dropped_templates(tmp_path):
    def page(number, title, text, namespace=0):
        revision = f"<revision><id>{number}</id><text>{text}</text></revision>"
        return f"<page><title>{title}</title><ns>{namespace}</ns><id>{number}</id>{revision}</page>"

    pages = [
        page(1, "Fox", "A fox. {{Zzz yyy}}{{Zzz yyy}}"),
        page(2, "Vixen", "#REDIRECT [[Fox]]"),
        page(3, "Talk:Fox", "Hello.", namespace=1),
    ]
    (tmp_path / "wiki.xml").write_text(f'<mediawiki xml:lang="en">{"".join(pages)}</mediawiki>')
    built = builds.build(tmp_path / "wiki.xml", tmp_path / "store", until="corpus")
    text = page_of(built.corpus, tmp_path / "store", tmp_path).text
    assert (
        "Records read 3 100.0% − namespace 1 33.3% Talk:Fox − redirect 1 33.3% Vixen Documents kept 1" in text["funnel"]
    )
    assert "zzz yyy 2" in text["templates"]
    assert "samples" not in text


def assert_markup_stayed_text(page):
    assert not page.tags & {"script", "img", "link", "iframe", "src", "href"}
    assert page.text["title"] == "marked-up · veritok report"
    assert page.samples == [f"{MARKUP}</s>"]
    assert MARKUP in page.text["sources"]


def test_users_text_stays_text_and_nothing_is_loaded(stories, marked_up, tmp_path):
    assert_markup_stayed_text(page_of("marked-up", stories.store, tmp_path))


@pytest.mark.slow
def test_chromium_sees_the_same_page(stories, marked_up, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on PATH")
    path = veritok.write_report("marked-up", tmp_path / "report.html", stories.store).path
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    shown = subprocess.run([chromium, *flags, "--dump-dom", path.as_uri()], capture_output=True, check=True)
    assert_markup_stayed_text(Page(shown.stdout.decode()))


def test_the_commands_on_the_page_work_as_printed(stories, marked_up, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VERITOK_STORE", str(stories.store))
    lines = "\n".join(page_of("marked-up", stories.store, tmp_path).commands[:-1]).splitlines()
    assert [line.split()[1] for line in lines] == ["verify", "audit", "prove", "check-proof"]
    for line in lines:
        assert run(shlex.split(line.removesuffix(" > proof.json"))[1:]) == 0
        (tmp_path / "proof.json").write_text(capsys.readouterr().out)


def test_the_command_reports_on_a_fetched_folder(stories, fetched_stories, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(["report", str(fetched_stories), "--json"]) == 0
    path = tmp_path / f"report-{stories.dataset[7:19]}.html"
    assert json.loads(capsys.readouterr().out) == {"digest": stories.dataset, "path": str(path)}
    assert len(Page(path.read_text("utf-8")).samples) == 4


def test_a_link_is_written_through_and_stays_a_link(stories, tmp_path):
    (tmp_path / "page.html").touch()
    (tmp_path / "link").symlink_to("page.html")
    veritok.write_report("stories", tmp_path / "link", stories.store)
    assert (tmp_path / "link").is_symlink()
    assert stories.dataset in (tmp_path / "page.html").read_text("utf-8")


def test_a_tokenizer_or_a_folder_to_write_to_is_refused(stories, tmp_path):
    with pytest.raises(InputError, match="is a tokenizer"):
        veritok.write_report(stories.tokenizer, tmp_path / "report.html", stories.store)
    with pytest.raises(InputError, match="is a folder"):
        veritok.write_report("stories", tmp_path, stories.store)
    assert not os.listdir(tmp_path)


FOOTER = "Send all of your complaints about these pages to keeper@mail.com, and wait for an answer."


def scored_rows():
    """From all spam to all study."""
    texts = [f"{text_like('hq', n, n % 21)} {text_like('cc', n, 20 - n % 21)} me{n}@mail.com" for n in range(63)]
    return [
        {"id": n, "title": f"<b>Page {n} me{n}@mail.com", "url": f"https://www.s{n % 2}.example/{n}", "text": text}
        for n, text in enumerate(texts)
    ]


def build_scored(project, corpus=None, *, before=(), after=(), **keys):
    project.write("model.bin", quality_model())
    project.write("data/rows.jsonl", scored_rows())
    scoring = {"use": "fasttext", "model": "model.bin", "label": "hq", "min": 0.018, **keys}
    return project.build("data/*", corpus, filters=[*before, scoring, *after], unit_size="4KiB")


def test_a_score_is_charted_with_its_threshold_and_the_nearest_documents_on_both_sides(project, tmp_path):
    built = build_scored(project)
    stored = snapshot(project.store)
    page, html = page_of("test", project.store, tmp_path), (tmp_path / "report.html").read_text("utf-8")
    assert (
        f"rests on 63 documents that reached this filter, which keeps {len(built.rows) / 63:.1%}" in page.text["scores"]
    )
    assert sum(map(int, re.findall(r'title="Scores from [^:]+: (\d+) ', html))) == 63
    scores = library_scores(quality_model(), "hq", [row["text"] for row in scored_rows()])
    below, above = (
        [int(n) for n in re.findall(r"<b>Page (\d+)", side)]
        for side in page.text["scores"].partition("Just below min")[2].split("Just above min")
    )
    ranked, dropped = sorted(range(63), key=scores.__getitem__), len(built.ledger)
    assert (below[::-1], above) == (ranked[dropped - 3 : dropped], ranked[dropped : dropped + 3])
    # On a linear scale, the threshold would be lost at the left edge.
    assert 10 < float(re.search(r'left: ([0-9.]+)%"><small>min = 0.018', html)[1]) < 50
    assert "@mail.com" not in html
    assert snapshot(project.store) == stored


def test_an_excluded_document_is_neither_quoted_nor_counted(project, tmp_path):
    build_scored(project)
    nearest = re.findall(r"<b>Page (\d+)", page_of("test", project.store, tmp_path).text["scores"])[0]
    project.write("gone.list", f"https://www.s{int(nearest) % 2}.example/{nearest}\n")
    build_scored(project, {"exclude": ["gone.list"]})
    text = " ".join(page_of("test", project.store, tmp_path).text.values())
    assert "rests on 62 documents" in text
    assert f"Page {nearest} " not in text


@pytest.mark.parametrize("save_as", ["quality", None])
def test_without_raw_files_a_chart_rests_on_metadata_or_is_explained(project, tmp_path, save_as):
    built = build_scored(project, **({"save_as": save_as} if save_as else {}))
    veritok.copy("test", tmp_path / "copy", project.store, without=["raw"])
    folder = veritok.fetch("test", tmp_path / "folder", project.store).folder
    for ref, store in ("test", tmp_path / "copy"), (folder, None):
        text = page_of(ref, store, tmp_path).text["scores"]
        assert "raw files" in text
        assert (f"metadata of {len(built.rows)} kept documents" if save_as else "There is no chart") in text


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_report_runs_no_code_and_quotes_nothing_that_code_would_have_changed(project, tmp_path, place):
    ran = tmp_path / "ran"
    project.write("own.py", f"open({str(ran)!r}, 'w').close()\ndef clean(document):\n    return document.text[:-20]\n")
    build_scored(project, **{place: [{"use": "python", "file": "own.py"}]})
    ran.unlink()
    text = page_of("test", project.store, tmp_path).text["scores"]
    assert ("Python code comes first" if place == "before" else "rests on 63 documents") in text
    assert "casino" not in text
    assert not ran.exists()


def test_cut_paragraphs_are_counted_and_quoted(project, tmp_path):
    rows = [{"id": n, "text": f"{prose(n)}\n{FOOTER}"} for n in range(6)] + [{"id": "last", "text": FOOTER}]
    project.build({"a.jsonl": rows}, {"paragraph_copies": 1})
    text = page_of("test", project.store, tmp_path).text["paragraphs"]
    assert f"lost 5 paragraphs ({5 * (len(FOOTER) + 1)} Bytes) from 5 documents, and 1 document of" in text
    assert text.count(FOOTER.replace("keeper@mail.com", "email@example.com")) == 3
    assert "repeated_paragraphs 5, from 5 documents" in project.run("show", "test").out
    folder = veritok.fetch("test", tmp_path / "folder", project.store).folder
    assert "no examples, as a fetched folder has no raw files" in page_of(folder, None, tmp_path).text["paragraphs"]


def test_sites_and_languages_are_ranked_by_tokens_and_a_sample_ends_before_an_address(project, tmp_path):
    greek = "Το ποτάμι περνά μέσα από την πόλη και χύνεται στη θάλασσα, κοντά στο παλιό λιμάνι. " * 9
    rows = [{"id": "el", "url": "http://WWW.potami.example/a", "text": greek}]
    rows += [{"id": n, "url": f"https://news.example/{n}", "text": f"{n}. {FOOTER}"} for n in range(3)]
    built = project.build({"a.jsonl": rows}, until=None)
    share = built.token_rows[0]["n_tokens"] / sum(row["n_tokens"] for row in built.token_rows)
    page = page_of("test", project.store, tmp_path)
    assert f"potami.example {share:.1%}" in page.text["origins"]
    assert f"news.example {1 - share:.1%}" in page.text["origins"]
    assert f"el {share:.1%}" in page.text["origins"].partition("Languages")[2]
    assert "complaints" in page.samples[1]
    assert "keeper" not in "".join(page.samples)


def test_scores_that_are_no_probabilities_get_a_plain_scale_and_both_bounds(project, tmp_path):
    project.write("scores.jsonl", [{"id": f"data:{n}", "score": n / 4} for n in range(21)])
    rows = [{"id": n, "title": f"Page {n}", "text": prose(n, 12)} for n in range(21)]
    project.build({"a.jsonl": rows}, filters=[{"use": "scores", "files": ["scores.jsonl"], "min": 2.5, "max": 4}])
    text, html = page_of("test", project.store, tmp_path).text["scores"], (tmp_path / "report.html").read_text("utf-8")
    assert "keeps 33.3% of them. 0 1 2 3 4 5 min = 2.5 max = 4" in text
    assert 'left: 50.0%"><small>min = 2.5' in html
    assert re.findall(r"Page (\d+)", text) == "9 8 7 10 11 12 16 15 14 17 18 19".split()  # noqa: SIM905
