"""A corpus-wide step may edit documents as well as drop them."""

import pyarrow as pa
import pytest

import veritok
from tests import builds, support
from veritok._audit.report import AuditError
from veritok.storage.parquet.tables import TableFile
from veritok.tasks.curate import stage
from veritok.tasks.curate.verdicts import VERDICTS, amend, put_verdicts

TEXTS = [support.prose(number) for number in range(4)]
CHANGES = pa.table({"row": [2, 1], "text": ["Cut shört.", None], "reason": [None, "too_short"]})


@pytest.fixture
def built(tmp_path, monkeypatch):
    def cut_and_drop(scheduler, batches, dedup):
        verdicts = (TableFile(scheduler.store, batch.verdicts, VERDICTS).read() for batch in batches)
        return [put_verdicts(scheduler.store, [amend(table, CHANGES)]) for table in verdicts]

    lines = support.write(tmp_path / "texts.txt", "\n".join(TEXTS))
    recipe = {"source": {"files": [str(lines)], "format": "lines"}, "corpus": {"validation": 0}}
    with monkeypatch.context() as patch:
        patch.setattr(stage, "drop_duplicates", cut_and_drop)
        return builds.build(recipe, tmp_path / "store", until="corpus")


def test_the_corpus_and_its_counts_have_the_edited_text(built, tmp_path):
    texts = built.column("text")
    assert texts == [TEXTS[0], "Cut shört.", TEXTS[3]]
    assert (built.text_bytes, built.dropped) == (len("".join(texts).encode()), {"too_short": 1})
    assert veritok.verify(built.corpus, tmp_path / "store").digest == built.corpus


def test_an_amendment_that_no_step_accounts_for_fails_a_sampled_audit(built, tmp_path):
    with pytest.raises(AuditError):
        veritok.audit(built.corpus, tmp_path / "store", sample=1, workers=1)
