import hashlib
import random
import sys

import numpy as np
import pytest

import veritok
from tests import support
from tests.support import jsonl
from veritok._curation import minhash
from veritok._curation.words import run_hashes, word_hashes, words_of
from veritok.tasks.curate import duplicates

SCRIPTS = {
    "spaced": (" ", sorted(set(support.prose(0, 6000).lower().replace(".", "").split()))),
    "Japanese": ("", [chr(code) for code in (*range(0x3041, 0x3094), *range(0x30A1, 0x30F4), *range(0x4E00, 0x5000))]),
}


def jaccard(one, other):
    these, those = ({tuple(words[at : at + 5]) for at in range(len(words) - 4)} for words in (one, other))
    return len(these & those) / len(these | those)


def planted_pair(rng, vocabulary, low, high):
    """Two lists of words whose similarity is from `low` to just under `high`."""
    while True:
        original = rng.choices(vocabulary, k=rng.randint(100, 250))
        copy = list(original)
        while (similarity := jaccard(original, copy)) >= high:
            for _ in range(1 + int(10 * (similarity - high))):
                copy[rng.randrange(len(copy))] = rng.choice(vocabulary)
        if similarity >= low:
            return original, copy


def originals(texts, similarity=0.75):
    signatures = np.frombuffer(b"".join(minhash.signatures(words_of(texts, with_signs=True))), np.uint8)
    return minhash.find_originals(signatures.reshape(len(texts), -1), np.arange(len(texts)), similarity).tolist()


@pytest.mark.parametrize("script", SCRIPTS)
def test_pairs_at_nine_tenths_are_found_and_none_under_a_half(corpora, script):
    rng, (space, vocabulary) = random.Random(script), SCRIPTS[script]
    pairs = {f"near{n}": planted_pair(rng, vocabulary, 0.9, 0.93) for n in range(100)}
    pairs |= {f"far{n}": planted_pair(rng, vocabulary, 0.45, 0.5) for n in range(100)}
    records = [{"id": f"{name}-{n}", "text": space.join(pair[n])} for n in (0, 1) for name, pair in pairs.items()]
    corpus = corpora.build(jsonl(records), {"dedup": "near", "validation": 0.5}, unit_size="64KiB")
    assert corpus.drops == [(f"data:near{n}-1", "near_duplicate", f"data:near{n}-0") for n in range(100)]


@pytest.mark.parametrize(
    ("similarity", "near", "far"), [(0.5, 0.6, 0.25), (0.6, 0.7, 0.35), (0.7, 0.8, 0.45), (0.9, 0.96, 0.7)]
)
def test_similarity_moves_the_line_between_near_and_far(project, monkeypatch, similarity, near, far):
    monkeypatch.setattr(duplicates, "BLOCK_CANDIDATES", 70)
    rng, vocabulary = random.Random(similarity), SCRIPTS["spaced"][1]
    pairs = {f"near{n}": planted_pair(rng, vocabulary, near, near + 0.02) for n in range(60)}
    pairs |= {f"far{n}": planted_pair(rng, vocabulary, far - 0.02, far) for n in range(40)}
    records = [{"id": f"{name}-{n}", "text": " ".join(pair[n])} for n in (0, 1) for name, pair in pairs.items()]
    built = project.build(jsonl(records), {"dedup": "near", "similarity": similarity}, unit_size="64KiB")
    assert len(built.drops) >= 0.9 * 60
    assert set(built.drops) <= {(f"data:near{n}-1", "near_duplicate", f"data:near{n}-0") for n in range(60)}
    assert veritok.audit("test", project.store, sample=10, workers=1).ok


def test_a_takedown_reaches_the_copies_that_are_near_by_the_recipes_similarity(project):
    pair = planted_pair(random.Random(1), SCRIPTS["spaced"][1], 0.6, 0.62)
    project.write("data/a.jsonl", [{"id": n, "text": " ".join(words)} for n, words in enumerate([*pair, ["other"]])])
    corpus = {"dedup": "near", "exclude": [str(project.write("list.txt", "data:0"))]}
    assert project.build(corpus=corpus).column("id") == ["data:1", "data:2"]
    assert project.build(corpus={**corpus, "similarity": 0.5}).column("id") == ["data:2"]


@pytest.mark.parametrize(
    ("corpus", "complaint"),
    [({"similarity": 0.6}, 'set dedup = "near"'), ({"dedup": "near", "similarity": 75}, "0.95")],
)
def test_a_similarity_that_can_do_nothing_is_refused(project, corpus, complaint):
    assert complaint in project.refusal(b"One text.", corpus, format="text")


def test_copies_are_found_among_documents_made_from_one_template():
    rng, vocabulary = random.Random(0), SCRIPTS["spaced"][1]
    template = rng.choices(vocabulary, k=170)
    stubs = [" ".join(template + rng.choices(vocabulary, k=30)) for _ in range(400)]
    found = originals(stubs + [f"The {stub}" for stub in stubs])
    assert not [n for n in range(400) if found[n] == n and found[400 + n] == 400 + n]
    assert all(found[original] == original for original in found)


def test_a_slow_drift_does_not_chain_unlike_documents():
    words = random.Random(0).choices(SCRIPTS["spaced"][1], k=500)
    windows = [words[start : start + 200] for start in range(0, 300, 5)]
    found = originals([" ".join(window) for window in windows])
    assert 1 < len(set(found)) < len(windows) / 2
    assert min(jaccard(window, windows[original]) for window, original in zip(windows, found, strict=True)) > 0.6


def test_the_ledger_always_names_a_document_that_was_kept(corpora):
    text = support.prose(1, 300)
    texts = [text, text + " More.", text + " More.", text, "...", "?!"]
    corpus = corpora.build(jsonl({"id": n, "text": text} for n, text in enumerate(texts)), {"dedup": "near"})
    assert corpus.column("id") == ["data:0", "data:4", "data:5"]
    assert corpus.drops == [
        ("data:1", "near_duplicate", "data:0"),
        ("data:2", "near_duplicate", "data:0"),
        ("data:3", "duplicate", "data:0"),
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [("Straße, ΟΔΟΣ!", "STRASSE οδος"), ("don\u2019t", "dont"), ("well-known", "well known"), ("海と山。", "海 と 山")],
)
def test_words_ignore_case_and_punctuation(one, other):
    assert word_hashes(one).tolist() == word_hashes(other).tolist()


def test_words_and_runs_depend_on_order():
    assert len({*word_hashes("ab ba a b aab aba").tolist()}) == 6
    assert len({*run_hashes(word_hashes("a b a a"), 2).tolist()}) == 3


def test_every_character_is_hashed_alike_on_every_interpreter():
    text = "".join(chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    words, (signature,) = word_hashes(text), minhash.signatures(words_of([text]))
    assert hashlib.sha256(words.astype("<u8").tobytes() + signature).hexdigest()[:16] == "e129a5a47edd72b6"
    signed = words_of([text], with_signs=True).hashes
    assert hashlib.sha256(signed.astype("<u8").tobytes()).hexdigest()[:16] == "3e9d1c5fcd578d3f"


@pytest.mark.parametrize(("edition", "dropped"), [(2, ["data:1", "data:2"]), (3, ["data:2"])])
def test_a_sign_tells_two_texts_apart_from_edition_3_on(edition, dropped, project):
    texts = ["What is 12 + 4? Show your work.", "What is 12 - 4? Show your work.", "what is 12+4 - show your work"]
    project.write("data/a.jsonl", [{"id": n, "text": text} for n, text in enumerate(texts)])
    built = project.build(corpus={"dedup": "near"}, edition=edition)
    assert [(row["id"], row["detail"]) for row in built.ledger] == [(id_, "data:0") for id_ in dropped]
    assert veritok.audit(built.corpus, built.store, all=True, workers=1).ok
    assert veritok.audit(built.corpus, built.store, sample=1, workers=1).ok


def test_a_takedown_finds_the_near_copies_of_a_text_with_signs(project):
    texts = ["What is 12 + 4? Show your work.", "What is 12 - 4? Show your work.", "what is 12+4, show your work"]
    project.write("data/a.jsonl", [{"id": n, "text": text} for n, text in enumerate(texts)])
    built = project.build(corpus={"dedup": "near", "exclude": str(project.write("list.txt", "data:0"))})
    assert [row["detail"] for row in built.ledger] == ["id", "near copy"]
    assert veritok.audit(built.corpus, built.store, all=True, workers=1).ok


def test_pages_of_sums_are_not_alike_for_their_signs():
    rng = random.Random(0)
    pages = ["\n".join(f"| {rng.randrange(9)} + {rng.randrange(9)} |" for _ in range(2000)) for _ in range(3)]
    assert originals(pages) == [0, 1, 2]
