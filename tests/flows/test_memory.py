"""Running out of memory says nothing about the data, so it never exits as a failed check or as bad input does."""

import pyarrow as pa
import pytest
import zstandard

from tests import builds, support


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    "error",
    [MemoryError(), RuntimeError("can't start new thread"), zstandard.ZstdError("Allocation error : not enough")],
)
def test_a_step_names_the_setting_that_bounds_its_memory(error, tmp_path, monkeypatch):
    monkeypatch.setattr("veritok.tasks.extract.steps.put_table", failing(error))
    outcome = support.run("build", "demo", "--workers", 1, "--store", tmp_path)
    assert (outcome.code, "memory ran out" in outcome.err, "source.unit_size" in outcome.err) == (3, True, True)


@pytest.mark.parametrize("command", [["verify"], ["audit", "--all", "--workers", 1]])
def test_a_shard_that_does_not_fit_is_not_called_false(command, tmp_path, monkeypatch):
    builds.build("demo", tmp_path)
    monkeypatch.setattr(
        "veritok.storage.parquet.tables._validated", failing(pa.ArrowMemoryError("malloc of size 64 failed"))
    )
    outcome = support.run(*command, "demo", "--store", tmp_path)
    assert (outcome.code, "memory ran out" in outcome.err) == (3, True)
