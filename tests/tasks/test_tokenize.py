"""A build stops before a tokenizer loses much text, and says when a name's ids change."""

import pytest

from tests import builds
from tests.support import prose
from tests.tokenizer_kit import sentencepiece_model, write
from veritok.errors import InputError

LETTERS = "abcdefghijklmnopqrstuvwxyzBDFGKLMNPRSTV.▁"
GREEK = "Ο φαροφύλακας ανέβαινε κάθε βράδυ τη στενή σκάλα."


def letters(pre_tokenizer="Whitespace", **model):
    vocab = {token: number for number, token in enumerate(["<unk>", *LETTERS])}
    splitting = {"type": pre_tokenizer} | ({"replacement": "▁"} if pre_tokenizer == "Metaspace" else {})
    return {
        "tokenizer.json": {"model": {"type": "BPE", "vocab": vocab, "merges": [], **model}, "pre_tokenizer": splitting}
    }


TOKENIZERS = {
    "unknown tokens": lambda: letters(unk_token="<unk>"),
    "fused unknown tokens": lambda: letters(unk_token="<unk>", fuse_unk=True),
    "no unknown token": letters,
    "no unknown token, and marks for spaces": lambda: letters("Metaspace"),
    "sentencepiece": lambda: {"tokenizer.model": sentencepiece_model()},
}


def build(project, sources, tokenizer, **shards):
    write(project.folder / "given", tokenizer)
    files = {name: str(project.write(f"{name}.jsonl", [{"text": text}])) for name, text in sources.items()}
    recipe = {"source": [{"name": name, "files": file} for name, file in files.items()], "folder": str(project.folder)}
    return builds.build(recipe | {"tokenizer": {"from": "given"}, "shards": {"eos": False, **shards}}, project.store)


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_a_build_stops_when_the_tokenizer_loses_more_than_a_hundredth(project, kind):
    tokenizer, text = TOKENIZERS[kind](), prose(1, 400).lower()
    assert build(project, {"notes": text + " ξ"}, tokenizer).tokens
    with pytest.raises(InputError, match=r"the limit is 1\.00%.*shards\.max_unknown"):
        build(project, {"notes": text + " ξύλο" * 20}, tokenizer)
    assert build(project, {"notes": text + " ξύλο" * 20}, tokenizer, max_unknown=0.2).tokens


def test_a_small_source_cannot_be_lost_in_a_large_mix(project):
    with pytest.raises(InputError, match="of the characters of greek have no token"):
        build(project, {"notes": prose(1, 4000), "greek": GREEK}, letters(unk_token="<unk>"))


def test_a_vocabulary_of_whole_words_is_not_blamed_for_their_letters(project):
    model = {"type": "WordLevel", "vocab": {"<unk>": 0, "the": 1}, "unk_token": "<unk>"}
    tokenizer = {"tokenizer.json": {"model": model, "pre_tokenizer": {"type": "Whitespace"}}}
    assert build(project, {"notes": "the " * 199 + "fox"}, tokenizer).tokens == 200


def test_a_build_that_changes_a_names_tokenizer_says_how_to_keep_the_old_one(project):
    recipe = project.write("test.toml", '[source]\nfiles = "*.jsonl"\n[tokenizer]\nvocab_size = 400\n')
    project.write("a.jsonl", [{"text": prose(1)}])
    first, again = (project.run("build", recipe, "--workers", 1, "--json").json for _ in range(2))
    assert (first["previous_tokenizer"], again["previous_tokenizer"]) == (None, None)

    project.write("b.jsonl", [{"text": prose(2)}])
    assert f'from = "{first["tokenizer"]}"' in project.run("build", recipe, "--workers", 1).out
    recipe.write_text(f'[source]\nfiles = "*.jsonl"\n[tokenizer]\nfrom = "{first["tokenizer"]}"\n')
    back = project.run("build", recipe, "--workers", 1, "--json")
    assert back.json["tokenizer"] == first["tokenizer"] != back.json["previous_tokenizer"]
    assert f'from = "{back.json["previous_tokenizer"]}"' in back.err
