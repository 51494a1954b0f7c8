import hashlib
import os
import subprocess
import sys

import pytest

from tests import builds, support
from tests.support import COMPRESSORS, jsonl, parquet
from veritok.errors import InputError
from veritok.tasks.choice import is_chosen, rank

PASSAGE = "When the tide turns at dusk, the ferry's crew counts every basket of salt twice before sailing"
JAPANESE = "潮が変わる夕暮れには、船の人々が塩の籠を二度数えます。"


def documents(*texts):
    return jsonl({"id": n, "title": f"Title {n}", "text": text} for n, text in enumerate(texts))


def test_lengths_are_counted_in_characters(corpora):
    corpus = corpora.build(documents("海", "海と", "海と山", "海と山と"), {"min_chars": 2, "max_chars": 3})
    assert corpus.drops == [("data:0", "too_short", ""), ("data:3", "too_long", "")]


def test_titles_must_match_an_include_and_no_exclude(corpora):
    filters = {"include_titles": ["Title [0-2]", "title *"], "exclude_titles": "*1"}
    corpus = corpora.build(documents("a", "b", "c", "d"), filters)
    assert corpus.drops == [("data:1", "title", ""), ("data:3", "title", "")]


def test_no_duplicate_straddles_the_split(corpora):
    data = documents(*[support.prose(n % 30, 24) for n in range(90)])
    corpus = corpora.build(data, {"validation": 0.5}, unit_size="2KiB")
    assert corpus.drops == [(f"data:{n}", "duplicate", f"data:{n % 30}") for n in range(30, 90)]
    assert corpus.column("id") == sorted(
        (f"data:{n}" for n in range(30)), key=lambda id_: is_chosen("validation", id_, 0.5)
    )
    assert min(corpus.splits.values()) > 5
    assert len(corpora.build(data, {"dedup": "none"}).rows) == 90


def test_a_record_that_was_filtered_out_is_no_original(corpora):
    assert corpora.build(documents("Same.", "Same."), {"exclude_titles": "Title 0"}).column("id") == ["data:1"]


def test_a_larger_share_keeps_all_of_a_smaller_one(corpora):
    data = documents(*map(str, range(400)))
    small, large = (corpora.build(data, {"validation": 0.25}, share=share) for share in (0.25, 0.5))
    assert set(small.column("id")) < set(large.column("id"))
    assert 75 < len(small.rows) < 125
    assert small.dropped == {"share": 400 - len(small.rows)}
    assert 10 < small.splits["validation"] < 40, "the two choices are independent"


def test_a_choice_can_be_checked_with_sha256_alone():
    assert f"{rank('share', 'enwiki:12'):016x}" == hashlib.sha256(b"veritok.share.v1:enwiki:12").hexdigest()[:16]


@pytest.mark.parametrize(
    "evaluation",
    [
        f"{PASSAGE}\n{JAPANESE}".encode(),
        f"{PASSAGE}\r\n{JAPANESE}".encode("utf-16"),
        jsonl([{"text": PASSAGE, "id": ["ignored"]}, {"text": JAPANESE}]),
        COMPRESSORS["gzip"](jsonl([{"text": PASSAGE}, {"text": JAPANESE}])),
        parquet([{"text": PASSAGE}, {"text": JAPANESE}]),
    ],
    ids=["text", "UTF-16", "JSON Lines", "gzip", "Parquet"],
)
def test_a_run_of_thirteen_words_from_an_evaluation_file_drops_a_document(corpora, evaluation):
    words = PASSAGE.upper().replace(",", "").split()
    thirteen, twelve = (f"{support.prose(1)} {' - '.join(words[2 : 2 + count])}! The end." for count in (13, 12))
    data = documents(thirteen, twelve, "昔、" + JAPANESE[:14].replace("、", "") + "話", "昔、" + JAPANESE[:13] + "話")
    corpus = corpora.build(data, {"decontaminate": corpora.add(evaluation)})
    digest = f"sha256:{hashlib.sha256(evaluation).hexdigest()}"
    assert corpus.drops == [("data:0", "contaminated", digest), ("data:2", "contaminated", digest)]
    assert corpora.build(data, {"decontaminate": digest}).corpus == corpus.corpus


def test_passages_too_short_to_match_get_a_warning(corpora, caplog):
    corpora.build(documents("Text."), {"decontaminate": corpora.add(documents(PASSAGE, "Too short."))})
    assert "1 of 2 passages have fewer than 13 words" in caplog.text


@pytest.mark.parametrize(
    ("evaluation", "message"),
    [
        (b"Too short.", "would keep nothing out"),
        (jsonl([{"text": PASSAGE}, {"question": PASSAGE}]), 'record 2: no "text" field'),
        (PASSAGE.encode() + b"\xe9", "not valid UTF-8"),
    ],
)
def test_an_evaluation_file_that_would_not_protect_is_refused(corpora, evaluation, message):
    assert message in corpora.refusal(documents("Text."), {"decontaminate": corpora.add(evaluation)})


def test_two_sources_cannot_share_a_name(corpora):
    sources = [{"files": corpora.add(documents(text)), "name": "same"} for text in "ab"]
    with pytest.raises(InputError, match="two sources are called same"):
        builds.build({"source": sources}, corpora.store, until="corpus")


MIX = """
[[source]]
files = "{0}.xml.bz2"
unit_size = "8KiB"
[[source]]
files = "{0}.xml.gz"
unit_size = "8KiB"
[[source]]
files = "{0}-*.jsonl"
share = 0.8
[corpus]
dedup = "near"
validation = 0.2
decontaminate = "{0}.txt"
[tokenizer]
vocab_size = 400
[shards]
size = "8KiB"
"""


def write_mix(folder, stem):
    japanese = [support.page(n, "".join(chr(0x4E00 + n * at % 997) for at in range(200))) for n in range(1, 20)]
    support.write(folder / f"{stem}.xml.bz2", support.multistream(support.pages(30), database="enwiki"))
    japanese_export = support.export([*japanese, support.page(20, JAPANESE)], database="jawiki", language="ja")
    support.write(folder / f"{stem}.xml.gz", COMPRESSORS["gzip"](japanese_export))
    for part in 1, 2:
        texts = [support.prose(seed * part) + " Also." for seed in range(25, 40)]
        support.write(folder / f"{stem}-{part}.jsonl", jsonl({"text": text} for text in texts))
    support.write(folder / f"{stem}.txt", JAPANESE)
    return support.write(folder / f"{stem}.toml", MIX.format(stem))


def test_a_mix_has_one_digest_wherever_and_however_it_is_built(tmp_path):
    result = builds.build(write_mix(tmp_path / "one", "mix"), tmp_path / "store")
    assert set(result.sources) == {"enwiki", "jawiki", "data3"}
    assert {"contaminated", "duplicate", "near_duplicate", "share"} < set(result.dropped)
    assert support.run("audit", result.dataset, "--all", "--workers", 1, "--store", tmp_path / "store").code == 0

    recipe = write_mix(tmp_path / "another [place]", "other name")
    command = [sys.executable, "-m", "veritok", "build", recipe, "--workers", "2", "--json"]
    environment = os.environ | {"PYTHONHASHSEED": "7", "LC_ALL": "C", "PYTHONUTF8": "0", "TZ": "Asia/Tokyo"}
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert result.dataset in output.stdout
