"""Where and how to run: on this machine's cores, a Dask cluster or Slurm, and as a Prefect flow or not."""

import logging
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veritok.errors import InputError
from veritok.flows import orchestration
from veritok.flows.pool import PoolRunner
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Runner

log = logging.getLogger(__name__)

_VARIABLE = "PREFECT_API_URL"


@dataclass(frozen=True)
class Compute:
    """A public function makes one of its arguments of these names, and hands that on."""

    workers: int | None = None
    dask: str | None = None
    """Its workers must be able to open the store by its URL."""
    slurm: int | None = None
    prefect: bool | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"workers must be 1 or more, not {self.workers}")
        if self.slurm is not None and self.slurm < 1:
            raise InputError(f"slurm is a number of jobs, 1 or more, not {self.slurm}")
        if self.slurm and self.dask:
            raise InputError("give dask or slurm, not both: slurm starts a Dask cluster of its own")

    @property
    def parameters(self) -> dict[str, Any]:
        """As a deployment gives them to its flow."""
        return {"workers": self.workers, "dask": self.dask, "slurm": self.slurm}

    def start(self, progress: Progress | None = None) -> Runner:
        """The runner, to be used in a `with` block. It needs no Prefect server."""
        progress = progress or Progress()
        if self.slurm:
            with _needing("slurm", "dask-jobqueue"):
                from veritok.flows.slurm import SlurmRunner
            return SlurmRunner(self.slurm, self.workers, progress)
        if self.dask:
            with _needing("dask", "Dask"):
                from veritok.flows.dask import DaskRunner
            return DaskRunner(self.dask, self.workers, progress)
        return PoolRunner(self.workers, progress)

    def is_flow(self) -> bool:
        return configured_api() is not None if self.prefect is None else self.prefect

    def is_flow_if_reachable(self) -> bool:
        """For work that goes on without a server that is down, unless a flow was asked for."""
        if self.prefect is None and configured_api() and (failure := orchestration.server.api_failure()):
            log.warning(f"{failure}; going on without it")
            return False
        return self.is_flow()


@contextmanager
def _needing(extra: str, library: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{library} is not installed: in your clone of veritok, run `pip install '.[{extra}]'` ({error})"
        ) from None
    except ValueError as error:  # Dask reads its config files as it is imported
        raise InputError(" ".join(str(error).split())) from None


def configured_api() -> str | None:
    """Prefect's API, from the places where Prefect looks. Importing it to ask would cost every local build seconds."""
    if _VARIABLE in os.environ:
        return os.environ[_VARIABLE] or None
    return (
        _from_dotenv()
        or _text_at(_read_toml(Path("prefect.toml")), "api", "url")
        or _text_at(_read_toml(Path("pyproject.toml")), "tool", "prefect", "api", "url")
        or _from_profile()
    )


def _from_dotenv() -> str | None:
    match = re.search(rf"""^\s*(?:export\s+)?{_VARIABLE}\s*=[ \t]*["']?([^\s"'#]+)""", _read(Path(".env")), re.M)
    return match[1] if match else None


def _from_profile() -> str | None:
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
    profiles = _read_toml(Path(os.environ.get("PREFECT_PROFILES_PATH") or home / "profiles.toml"))
    active = os.environ.get("PREFECT_PROFILE") or _text_at(profiles, "active")
    return _text_at(profiles, "profiles", active, _VARIABLE) if active else None


def _text_at(table: Any, *keys: str) -> str | None:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, str) and table else None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read(path))
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


def _read(path: Path) -> str:
    path = Path(os.path.expanduser(path))
    try:
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""
    except OSError:
        return ""
