"""What the commands say about each source of a mixed dataset."""

from collections import Counter

import pytest

import veritok
from tests import builds, support
from tests.support import flip_a_bit
from veritok._artifacts.fetching import check_folder


def test_tokens_by_source_are_those_of_the_rows(stories, fetched_stories):
    tokens = Counter()
    for row in stories.token_rows:
        tokens[row["id"].partition(":")[0]] += row["n_tokens"]
    assert stories.rebuild("stories").tokens_by_source == tokens
    assert veritok.show(str(fetched_stories)).tokens_by_source == tokens
    assert f"| owls | 60 | {tokens['owls']:,} |" in (fetched_stories / "README.md").read_text()


def test_a_damaged_shard_is_blamed_and_not_the_card(stories, tmp_path):
    folder = veritok.fetch("stories", tmp_path / "folder", stories.store).folder
    shards = sorted(folder.glob("*/part-*.parquet"))
    for shard in shards:
        flip_a_bit(shard)
    assert check_folder(folder).changed == tuple(str(shard.relative_to(folder)) for shard in shards)
    assert veritok.show(str(folder)).tokens_by_source is None


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    return builds.build("demo-mix", tmp_path_factory.mktemp("mix"))


def test_the_report_gives_each_filters_share_with_examples(mix, tmp_path):
    page = " ".join(veritok.write_report("demo-mix", tmp_path / "page.html", mix.store).path.read_text().split())
    assert '<h3>language <span class="note">dropped 1 (7.1%) of the records of web, and edited 0' in page
    assert '<h3>pii <span class="note">dropped 0 (0.0%) of the records of web, and edited 1' in page
    for shown in "min_words", '<p class="note"><bdi>Home<', f"{mix.tokens_by_source['wiki']:,}":
        assert shown in page
    assert "editor@" not in page


def test_a_proof_of_a_duplicate_is_no_proof_of_a_drop_and_names_the_copy(mix, tmp_path):
    proved = support.run("prove", "demo-mix", "--id", "web:oatcakes-print", "--store", mix.store)
    proof = support.write(tmp_path / "proof.json", proved.out)
    checked = support.run("check-proof", proof, "--dataset", mix.dataset, "--dropped")
    assert (proved.code, checked.code, checked.out) == (1, 1, "")
    assert "its text is in the dataset as web:oatcakes" in proved.err
    assert "its text is in the dataset as web:oatcakes" in checked.err
