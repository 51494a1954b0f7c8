"""What a step is, and the cache that remembers its results. The cache lives in the store; no check ever reads it."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints

from pydantic import BaseModel, Field

from veritok._curation.filters import FILTER_LIBRARIES
from veritok._util.memory import is_out_of_memory, memory_advice
from veritok.configs.formats import FORMAT_LIBRARIES
from veritok.errors import InputError, UnreachableError
from veritok.storage import cache as result_cache
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import PREFIX, Digest, parse_digest
from veritok.storage.records import Record
from veritok.storage.runs import CORE_LIBRARIES, library_versions
from veritok.storage.store import Store

LIBRARIES = {*CORE_LIBRARIES, *FORMAT_LIBRARIES, *FILTER_LIBRARIES}
"""All the libraries that shape the bytes of an output."""

_PACKAGES = (
    "_curation",
    "_formats",
    "_html",
    "_markup",
    "_tokenizer",
    "_util",
    "_wikitext",
    "configs",
    "storage",
    "tasks",
)
"""Those whose code can shape the bytes of an output."""

_SUFFIXES = (".py", ".toml", ".json", ".txt", ".so", ".pyd", ".dylib", ".dll")
"""Code, rules, and compiled code. Bytecode follows from the code."""


class Lane(NamedTuple):
    """Jobs that share something scarce, such as a host's connections. A build runs only so many of them at once."""

    name: str = ""
    limit: int | None = None
    """None for enough to keep all the workers busy."""
    in_driver: bool = False
    """Whether they run on threads of the driver. Then they needn't pickle."""


class Job(Record):
    """All that decides a step's output. The excluded fields decide nothing, and stay out of the cache key."""

    label: str = Field("", exclude=True)
    """What is being worked on, for people: a file's name, a shard's number."""
    weight: int = Field(0, exclude=True)
    """The bytes that this job stands for in a progress bar."""
    threads: int = Field(1, exclude=True)

    @property
    def title(self) -> str:
        """What tells it from its step's other jobs."""
        return self.label

    @property
    def lane(self) -> Lane:
        return Lane()


class Written(Record):
    """The output of a step that makes a manifest."""

    manifest: Digest


J = TypeVar("J", bound=Job)
Out = TypeVar("Out", bound=Record)


@dataclass(frozen=True)
class Memo(Generic[J, Out]):
    """A kind of result that the cache can hold."""

    name: str
    output: type[Out]
    outlives_upgrades: bool = field(default=False, kw_only=True)
    """Whether the result is the same whichever code and libraries work it out."""

    def lookup(self, store: Store, job: J) -> Out | None:
        """The remembered output, if the store still holds every object under it."""
        found = result_cache.lookup(store, self._inputs(job), lambda one: objects_under(store, self.output(**one)))
        return self.output.model_validate(found) if found else None

    def remember(self, store: Store, job: J, output: Out) -> None:
        result_cache.remember(store, self._inputs(job), output.model_dump(mode="json"), objects_under(store, output))

    def _inputs(self, job: J) -> str:
        made_by = None if self.outlives_upgrades else installation()
        return json.dumps([self.name, made_by, job.model_dump(mode="json")], sort_keys=True)


@dataclass(frozen=True)
class Step(Memo[J, Out]):
    """A function from digests to digests. It must be safe to run twice, as workers can die."""

    stage: str
    run: Callable[[Store, J], Out]
    retries: int = 2
    """How often Prefect tries it again when the store was out of reach."""
    in_driver: int = 0
    """For a step that writes a manifest or moves a ref, how many of its jobs the driver runs at once."""
    is_cached: bool = True
    """Never of a step in the driver."""


def step(
    stage: str, *, retries: int = 2, in_driver: int = 0, is_cached: bool = True
) -> Callable[[Callable[[Store, J], Out]], Step[J, Out]]:
    """Make a function a step of a stage, for `Scheduler.submit`. Under Prefect it is a task of the same name."""

    def declare(run: Callable[[Store, J], Out]) -> Step[J, Out]:
        run.__qualname__ += ".run"  # where pickle will find it, now that the step has taken its name
        output = get_type_hints(run)["return"]
        return Step(run.__name__, output, stage, run, retries, in_driver, is_cached and not in_driver)

    return declare


@dataclass(frozen=True)
class Reused(Generic[Out]):
    """An output that a worker found in the cache."""

    output: Out


@dataclass(frozen=True)
class Call(Generic[J, Out]):
    """A step with its job, as a runner gets it."""

    step: Step[J, Out]
    store: Store
    job: J
    looks_up: bool = False
    """Whether the cache is still to be asked."""

    def __str__(self) -> str:
        return f"{self.step.name} {self.job.title}".strip()

    @property
    def lane(self) -> Lane:
        return Lane(self.step.name, self.step.in_driver, in_driver=True) if self.step.in_driver else self.job.lane

    def __call__(self) -> Out | Reused[Out]:
        """A worker writes the cache entry itself, so that finished work outlives a killed driver."""
        if self.looks_up and (found := self.step.lookup(self.store, self.job)) is not None:
            return Reused(found)
        try:
            output = self.step.run(self.store, self.job)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            raise UnreachableError(f"memory ran out in {self}: {memory_advice(self.step.stage)}") from None
        if self.step.is_cached:
            self.step.remember(self.store, self.job, output)
        return output


def objects_under(store: Store, output: Record) -> Iterator[str]:
    """The objects that an output needs: those that it names, and for an artifact, all below its manifest."""
    if isinstance(output, Written):
        for each in Artifact.read(store, output.manifest).lineage():
            yield from (one.digest for one in each.manifest.objects(store))
            yield each.digest
    else:
        yield from digests_in(output)


def digests_in(value: Any) -> Iterator[str]:
    """The digests in a job or an output. Outputs hold no users' text that could be taken for one."""
    if isinstance(value, str):
        if value.startswith(PREFIX) and parse_digest(value) == value:
            yield value
    elif isinstance(value, BaseModel):
        yield from digests_in(vars(value))
    elif isinstance(value, (dict, Sequence)):
        for item in filter(None, value.values() if isinstance(value, dict) else value):
            yield from digests_in(item)


@cache
def installation() -> dict[str, str]:
    """The version of each library that shapes content, and a hash of the steps' own files, compiled ones included.

    It is part of every cache key, so a result is never reused across an upgrade.
    """
    code = hashlib.sha256()
    for package in _PACKAGES:
        spec = find_spec(f"veritok.{package}")
        assert spec
        for path in sorted(Path(str(spec.origin)).parent.rglob("*")):
            if path.suffix in _SUFFIXES:
                code.update(path.read_bytes())
    return {**library_versions(LIBRARIES), "veritok's code": code.hexdigest()[:16]}


def check_alike(driver: dict[str, str], worker: dict[str, str], worker_name: str) -> None:
    """Refuse a worker on another machine whose `installation` is not its driver's."""
    if differing := [name for name in sorted({*driver, *worker}) if driver.get(name) != worker.get(name)]:
        listed = "; ".join(f"{name} is {worker.get(name)} there and {driver.get(name)} here" for name in differing)
        raise InputError(f"the worker {worker_name} is refused, as it could give other digests: {listed}")
