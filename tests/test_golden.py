"""What each step makes of fixed inputs. These values never change: a correction goes into the open edition."""

import pytest

from tests import builds, support

NOTES = [support.prose(n, 60) for n in range(40)]
EVALUATION = " ".join(NOTES[3].split()[5:25]).upper()

# By stage, in the pipeline's order. Mend the first that differs.
GOLDEN = {
    "download": "00567a2406742aaf061f46a3e5bb64fd",
    "extract": "d419d3cf1721250443ecf8d6b1421826",
    "curate": "f675764fbfdecc438c7d99d2c68077f4",
    "train": "b8b1063ce2b9ecff1c7011a0746dccdf",
    "tokenize": "e5df17bca86ac02461f990f135c34fce",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    notes = support.write(folder / "notes.txt", "\n".join([*NOTES, NOTES[0], NOTES[1] + " And more."]))
    evaluation = support.write(folder / "evaluation.txt", EVALUATION)
    sources = [{"files": "builtin://demo.xml"}, {"files": str(notes), "format": "lines", "name": "notes"}]
    extracted = builds.build(
        {"edition": 1, "source": sources, "corpus": {"dedup": "none"}}, folder / "store", until="corpus"
    )
    sources[1]["share"] = 0.9
    corpus = {"min_chars": 40, "dedup": "near", "validation": 0.2, "decontaminate": str(evaluation)}
    tokenizer = {"vocab_size": 600, "sample_bytes": "20kB"}
    built = builds.build({"edition": 1, "source": sources, "corpus": corpus, "tokenizer": tokenizer}, folder / "store")
    assert {"contaminated", "duplicate", "near_duplicate", "share", "too_short"} <= set(built.dropped)
    return {
        "download": built.roots["raw"][:32],
        "extract": extracted.roots["text"][:16] + extracted.roots["ledger"][:16],
        "curate": built.roots["text"][:16] + built.roots["ledger"][:16],
        "train": built.tokenizer.removeprefix("sha256:")[:32],
        "tokenize": built.roots["tokens"][:16] + built.roots["chain"][:16],
    }


@pytest.mark.parametrize("stage", GOLDEN)
def test_a_steps_output_in_edition_1_never_changes(outputs, stage):
    assert outputs[stage] == GOLDEN[stage]
