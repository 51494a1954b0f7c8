"""`corpus.paragraph_copies`: what is cut, however the work is shared out, and that audits check it."""

import random
import textwrap
from collections import Counter

import pytest

import veritok
from tests import support
from tests.forgery import Forger
from veritok._audit.report import AuditError
from veritok._curation.paragraphs import paragraphs, without
from veritok.storage.digests import digest_of
from veritok.tasks.curate import paragraphs as steps

NOTICE = "This site uses cookies to remember you, and by reading on you agree to all of them."
WRAPPED = textwrap.fill(NOTICE[:-1] + ", for as long as you stay, and for a year after you have left.", 60)
ONCE = {"paragraph_copies": 1}
LEFT_ALONE = {
    "short": "Read more about it here.",
    "plain heading": "Notable people who are associated with the university and its colleges",
    "question": "What are the most common side effects of this medicine?",
    "heading with brackets": "Frequently asked questions about our services (updated 2020)",
    "long heading": "**Step 3: Configure the environment variables for the production database connection**",
    "bars": "1|Alice Johnson|Senior Engineer|Engineering Department|San Francisco|California|2019|" * 2 + "yes",
    "commas": "id,first_name,last_name,email_address,phone_number,street_address,city,state," * 2 + "country",
    "columns": "Name             Department        Location          Start date      Salary     " * 2 + "Notes",
    "shell": "sudo apt-get install -y" + " build-essential libssl-dev" * 5,
    "SQL": "SELECT " + "customer, total, " * 7 + "day FROM orders",
    "wrapped code": "    " + WRAPPED.replace("\n", "\n    "),
    "end of a sentence": WRAPPED.partition(" ")[2],
    "heading": f"## {NOTICE}",
    "underlined heading": f"{NOTICE}\n=====",
    "rule": "-" * 90,
    "table row": f"| {NOTICE} | 12 |",
    "plain table row": f"{NOTICE} | 12 | A note.",
    "tabs": f"{NOTICE}\t12\tA note.",
    "fenced": f"```text\n\n{NOTICE}\n```",
    "fence in a fence": f"````\n```\n{NOTICE}\n```\n````",
    "indented": f"    {NOTICE}",
    "C": "static const unsigned long maximum_number_of_connections_allowed_for_one_client = 1024;",
    "Python": "from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split",
    "call": "parser.add_argument('--number-of-workers', type=int, default=4, help='How many to use.')",
    "assignment": "train_x, test_x = train_test_split(features, test_size=0.25, random_state=42, shuffle=True)",
}


def own(seed):
    return support.prose(seed, 30).replace("\n", " ")


def rows(texts):
    return support.jsonl({"id": number, "text": text} for number, text in enumerate(texts))


def crawl(seed, count=150):
    """Texts that draw on a few common paragraphs, some of which are nothing else, and some whole copies."""
    rng, common = random.Random(seed), [own(-number) for number in range(1, 40)]
    texts = []
    for number in range(count):
        lines = [*rng.choices(common, k=rng.randint(1, 4)), *[own(number), "Home"][: rng.randint(0, 2)]]
        rng.shuffle(lines)
        texts.append(rng.choice(texts) if number % 10 == 9 else rng.choice(["\n", "\n\n"]).join(lines))
    return texts


@pytest.mark.parametrize("text", LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_only_prose_is_a_paragraph(text):
    assert [found for _, found in paragraphs(f"{own(1)}\n\n{text}\n\n{own(2)} \r\n")] == [own(1), own(2)]


def test_a_sentence_without_spaces_needs_fewer_characters():
    sentence = "このサイトはクッキーを使用しており、閲覧を続けると同意したものとみなされます。"
    assert list(paragraphs(f"関連項目\n{sentence}")) == [(1, sentence)]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("a\n\nX\n\nb", "a\n\nb"),
        ("a\nX\n\nb", "a\n\nb"),
        ("a\nX\nX\nb\n", "a\nb\n"),
        ("X\n\na\n\nX", "a"),
        ("a\r\n\r\nX\r\n\r\nb\r\n", "a\r\n\r\nb\r\n"),
        ("X\n\nX\n", ""),
    ],
)
def test_a_cut_leaves_no_hole(text, left):
    text = text.replace("X", NOTICE)
    assert without(text, dict(paragraphs(text))) == left


def test_a_cut_changes_what_no_other_line_is():
    rng, pieces = (
        random.Random(0),
        [*LEFT_ALONE.values(), *map(own, range(9)), *WRAPPED.split("\n") * 4, "", "", "```", "---"],
    )
    for _ in range(2000):
        found = list(paragraphs(text := "\n".join(rng.choices(pieces, k=8))))
        cut = {line for line, _ in found if rng.random() < 0.5}
        assert [p for _, p in paragraphs(without(text, cut))] == [p for line, p in found if line not in cut]


@pytest.mark.parametrize("copies", [1, 3])
def test_the_first_copies_stay_however_the_work_is_shared_out(project, monkeypatch, copies):
    texts, seen, expected = crawl(copies), Counter(), {}
    for number, text in enumerate(texts):
        lines = [line for line in text.split("\n") if line and text not in texts[:number]]
        if left := [line for line in lines if line == "Home" or seen.update([line]) or seen[line] <= copies]:
            expected[f"data:{number}"] = left
    corpus = {"paragraph_copies": copies, "validation": 0.3}
    whole = project.build(rows(texts), corpus, unit_size="64MiB")
    assert {row["id"]: list(filter(None, row["text"].split("\n"))) for row in whole.rows} == expected
    assert whole.dropped["repeated_paragraphs"] == len(set(texts)) - len(expected) > 0

    monkeypatch.setattr(steps, "BLOCK_BYTES", 2**13)
    monkeypatch.setattr(steps, "PARTITION_BYTES", 2**14)
    shared = project.build(rows(texts), corpus, unit_size="8KiB")
    assert (shared.rows, shared.ledger) == (whole.rows, whole.ledger)
    assert project.passes_both_audits()


def test_a_wrapped_paragraph_is_cut_whole_or_not_at_all(project):
    other = WRAPPED.replace("cookies", "beacons")
    texts = [f"{own(n)}\n\n  {wrapped}\n\nEnd" for n, wrapped in enumerate([WRAPPED, other, WRAPPED])]
    built = project.build(dict(zip(["a.txt", "b.txt", "c.txt"], texts, strict=True)), ONCE)
    assert built.column("text") == [*texts[:2], f"{own(2)}\n\nEnd"]
    assert project.passes_both_audits()


def test_cuts_are_counted(project):
    built = project.build(rows([f"{own(n)}\n\n{NOTICE}\n\n{NOTICE}" for n in range(3)] + [NOTICE]), ONCE)
    cuts = built.manifest(built.corpus).sources[0].cuts
    assert (cuts.documents, cuts.paragraphs, cuts.text_bytes) == (3, 5, 5 * len(f"\n\n{NOTICE}"))
    assert built.drops == [("data:3", "repeated_paragraphs", "")]


def test_a_document_goes_if_it_is_left_without_a_paragraph_and_too_short(project):
    texts = [f"{own(0)}\n{own(1)}", f"Home\n{own(0)}\n{own(1)}", f"{own(0)}\n{own(1)}\n{NOTICE}"]
    built = project.build(rows(texts), {**ONCE, "min_chars": 200})
    assert (built.column("text"), built.drops) == ([texts[0], NOTICE], [("data:1", "repeated_paragraphs", "")])


def test_copies_without_ids_pass_an_audit(project):
    texts = [NOTICE, own(1), NOTICE, f"{NOTICE}\nHome", NOTICE, f"{NOTICE}\nHome"]
    built = project.build(support.jsonl({"text": text} for text in texts), {"paragraph_copies": 2, "dedup": "none"})
    assert built.column("text") == [NOTICE, own(1), NOTICE, "Home", "Home"]
    assert project.passes_both_audits()


def test_source_files_are_left_whole(project):
    files = {f"{name}.py": f'"""\n{NOTICE}\n"""\n{name} = 1\n' for name in "ab"}
    assert project.build(files, ONCE, format="code").column("text") == list(files.values())
    assert project.passes_both_audits()


def test_a_takedown_by_the_hash_of_a_shortened_text_names_the_id_to_list(project):
    listed = project.write("list.txt", digest_of(own(2).encode()))
    refusal = project.refusal(rows([NOTICE, f"{NOTICE}\n{own(2)}"]), {**ONCE, "exclude": [str(listed)]})
    assert "list its id instead, data:1" in refusal
    project.build(rows([NOTICE, f"{NOTICE}\n{own(2)}"]), ONCE)
    assert "list: data:1" in project.run("search", "test", own(2)).out


def test_an_old_edition_is_refused(project):
    assert "needs edition 3" in project.refusal(rows([NOTICE]), ONCE, edition=2)


def _cut_what_is_unique(forger):
    row = forger.units[1].train[0]
    row["text"] = row["text"].partition("\n")[2]


def _cut_the_first_copy_too(forger):
    row = forger.units[0].train[0]
    row["text"] = row["text"].replace(f"\n{NOTICE}", "")


def _cut_the_second_of_two(forger):
    row = next(row for unit in forger.units[1:] for row in unit.train if NOTICE in row["text"])
    row["text"] = row["text"].replace(f"\n{NOTICE}", "")


def _cut_a_short_line(forger):
    row = forger.units[1].train[0]
    row["text"] = row["text"].replace("\nHome", "")


def _call_a_document_spent(forger):
    forger.units[1].drop(forger.units[1].train[0], "repeated_paragraphs")


@pytest.mark.parametrize(
    "forge",
    [_cut_what_is_unique, _cut_the_first_copy_too, _cut_the_second_of_two, _cut_a_short_line, _call_a_document_spent],
)
def test_a_false_cut_fails_a_sampled_audit(project, forge):
    texts = [f"{own(n)}\n{own(-n - 1)}\nHome" + f"\n{NOTICE}" * (n % 20 == 0) for n in range(80)]
    built = project.build(rows(texts), {"paragraph_copies": 2}, until=None, unit_size="4KiB")
    forge(forger := Forger(built.store, built.dataset))
    veritok.verify(forged := forger.publish(), built.store)
    with pytest.raises(AuditError) as caught:
        veritok.audit(forged, built.store, sample=100, workers=1)
    assert caught.value.report.mismatch.document.startswith("data:")
