import pytest

from tests.tokenizer_kit import added, bpe_document, from_document, reference, trained, unigram_document, write
from veritok._artifacts.tokenizers import diff_tokenizers
from veritok._tokenizer.diff import diff_bundles


def swap_ids(document):
    vocab = document["model"]["vocab"]
    vocab["Ġthe"], vocab["Ġand"] = vocab["Ġand"], vocab["Ġthe"]


def test_a_folder_and_the_same_tokenizer_in_a_store_are_identical(tmp_path, store):
    diff = diff_tokenizers(str(write(tmp_path / "a", trained().files())), trained().save(store), store)
    assert (diff.identical, diff.differences, diff.witness) == (True, (), None)


@pytest.mark.parametrize(
    ("edit", "parts"),
    [
        (swap_ids, ["ids"]),
        (lambda d: d["model"]["merges"].pop(), ["merges"]),
        (lambda d: d["added_tokens"].append(added("<new>", 400)), ["tokens", "added_tokens"]),
        (lambda d: d["added_tokens"][0].update(lstrip=True), ["added_tokens"]),
        (lambda d: d.update(normalizer={"type": "NFC"}), ["normalizer"]),
        (lambda d: d["pre_tokenizer"].update(add_prefix_space=True), ["pre_tokenizer"]),
    ],
)
def test_it_names_the_part_and_finds_a_text_that_shows_it(tmp_path, edit, parts):
    changed = bpe_document()
    edit(changed)
    diff = diff_bundles(from_document(tmp_path, bpe_document()), from_document(tmp_path, changed))
    assert [difference.part for difference in diff.differences] == parts
    text = diff.witness.text
    assert reference(bpe_document(), plain=False)(text) == diff.witness.a != diff.witness.b
    assert reference(changed, plain=False)(text) == diff.witness.b


def test_two_swapped_merges_are_shown_where_they_compete(tmp_path):
    vocab = {token: id_ for id_, token in enumerate(["j", "q", "z", "jq", "qz"])}
    merges = [["j", "q"], ["q", "z"]]
    a, b = (from_document(tmp_path, {"model": {"vocab": vocab, "merges": m}}) for m in (merges, merges[::-1]))
    diff = diff_bundles(a, b)
    assert diff.differences[0].examples == ('0: "j q" -> "q z"', '1: "q z" -> "j q"')
    assert (diff.witness.a, diff.witness.b) == ([3, 2], [0, 4])


def test_a_role_differs_though_no_text_does(tmp_path):
    diff = diff_bundles(*(from_document(tmp_path, unigram_document(), eos_token=token) for token in ("</s>", "<pad>")))
    assert [(d.part, d.examples) for d in diff.differences] == [("roles", ('"eos": "</s>" -> "<pad>"',))]
    assert diff.witness is None


def test_tokenizers_on_different_engines_can_be_compared():
    diff = diff_bundles(trained("bpe"), trained("sentencepiece-unigram"))
    assert {"engine", "tokens", "merges", "scores"} <= {difference.part for difference in diff.differences}
    assert diff.witness.a != diff.witness.b
