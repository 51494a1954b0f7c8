"""Where and how to run: on this machine's cores or on a Dask cluster, and as a Prefect flow or not."""

import logging
import os
import re
import tomllib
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
    prefect: bool | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"workers must be 1 or more, not {self.workers}")

    @property
    def parameters(self) -> dict[str, Any]:
        """As a deployment gives them to its flow."""
        return {"workers": self.workers, "dask": self.dask}

    def start(self, progress: Progress | None = None) -> Runner:
        """The runner, to be used in a `with` block. It needs no Prefect server."""
        if not self.dask:
            return PoolRunner(self.workers, progress or Progress())
        try:
            from veritok.flows.dask import DaskRunner  # an extra
        except ModuleNotFoundError as error:
            raise InputError(
                f"Dask is not installed: in your clone of veritok, run `pip install '.[dask]'` ({error})"
            ) from None
        return DaskRunner(self.dask, self.workers, progress or Progress())

    def is_flow(self) -> bool:
        return configured_api() is not None if self.prefect is None else self.prefect

    def is_flow_if_reachable(self) -> bool:
        """For work that goes on without a server that is down, unless a flow was asked for."""
        if self.prefect is None and configured_api() and (failure := orchestration.server.api_failure()):
            log.warning(f"{failure}; going on without it")
            return False
        return self.is_flow()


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
