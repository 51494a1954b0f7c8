"""Finding a tokenizer's files: beside one file, in a folder, or on the Hugging Face hub."""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from veritok._tokenizer.bundle import MAX_MODEL_BYTES
from veritok._tokenizer.canonical import Json, parse_object
from veritok._tokenizer.templates import TEMPLATE_FILES
from veritok._util import retry
from veritok._util.hub import as_wait, patiently
from veritok.errors import ForbiddenError, InputError, UnreachableError

HUB_PREFIX = "hf:"

PAIR = ("vocab.json", "merges.txt")
_SIDE_FILES = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "config.json", *TEMPLATE_FILES)
_USUAL_MODELS = ("tokenizer.model", "spiece.model", "spm.model", "sentencepiece.model", "sentencepiece.bpe.model")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HUB_SOURCE = re.compile(r"hf:(?P<repo>[^/@]+(?:/[^/@]+)?)(?P<inner>(?:/[^/@]+)*)/?(?:@(?P<revision>.+))?")

ModelName = Literal["tokenizer.json", "tokenizer.model", "vocab.json"]


@dataclass(frozen=True)
class TokenizerFiles:
    """The files as they were found, under their usual names."""

    model_name: ModelName
    """The file that holds the model."""
    files: Mapping[str, bytes] = field(repr=False)
    origin: str

    def json(self, name: str) -> Json:
        """A file's contents, or nothing if there is no such file."""
        return parse_object(self.files[name], name) if name in self.files else {}


def read_path(path: Path) -> TokenizerFiles:
    """The tokenizer in a folder, or in the file at `path`."""
    if path.is_dir():
        return _read_folder(path)
    if not path.exists():
        hint = f"; a model on the hub is written {HUB_PREFIX}{path}" if _HUB_NAME.fullmatch(path.as_posix()) else ""
        raise InputError(f"there is no tokenizer at {path}: no such file or folder{hint}")
    if path.suffix == ".model":
        # The files beside it usually describe a converted tokenizer, with more tokens and other ids.
        return _gather("tokenizer.model", {"tokenizer.model": path}, path)
    side = _present(path.parent, _SIDE_FILES) if path.name in ("tokenizer.json", *PAIR) else {}
    for ending in PAIR:
        if path.name.endswith(ending):
            pair = {name: path.with_name(path.name.removesuffix(ending) + name) for name in PAIR}
            return _gather("vocab.json", pair | side, path)
    return _gather("tokenizer.json", {"tokenizer.json": path} | side, path)


def read_hub(source: str) -> TokenizerFiles:
    """The tokenizer at `hf:org/name[/subfolder or file][@revision]`. All its files come from one commit."""
    match = _HUB_SOURCE.fullmatch(source)
    if not match or ".." in match["inner"].split("/"):
        raise InputError(f"{source!r} is not of the form hf:org/name[/subfolder][@revision]")
    inner = Path(match["inner"].lstrip("/"))
    folder = inner.parent if inner.suffix in (".json", ".model", ".txt") else inner
    wanted = [inner, *(folder / name for name in ("tokenizer.json", *PAIR, *_USUAL_MODELS, *_SIDE_FILES))]
    snapshot = _download(match["repo"], match["revision"], [path.as_posix() for path in wanted])
    if not (snapshot / inner).exists():
        raise InputError(f"there are no tokenizer files at {source}")
    return replace(read_path(snapshot / inner), origin=f"hf:{match['repo']}{match['inner']}@{snapshot.name}")


def _download(repo: str, revision: str | None, names: list[str]) -> Path:
    from huggingface_hub import HfApi, errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def download() -> Path:
        # After a 429 the client takes whatever commit its cache has, as it should only when the hub is out of reach.
        try:
            commit = HfApi().model_info(repo, revision=revision, timeout=retry.timeout()).sha
        except Exception as error:
            if as_wait(error):
                raise
            commit = None
        snapshot = Path(snapshot_download(repo, revision=revision, allow_patterns=names))
        if commit not in (None, snapshot.name):
            raise retry.TransientError(f"the hub named the commit {commit}, and then didn't give it", is_busy=True)
        return snapshot

    try:
        with disable_progress_bars() or nullcontext():  # in 1.0 it gives no context, and the bars stay off
            return patiently(download)
    except errors.GatedRepoError as error:
        raise ForbiddenError(f"{repo} is gated: accept its terms on the hub, and set HF_TOKEN") from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{repo} has no revision {revision!r} on the hub") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(f"the hub has no model {repo!r}; if it is private, set HF_TOKEN") from error
    except Exception as error:
        # The client wraps some HTTP errors, lets its transport's own through, and changes transport between releases.
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if getattr(response, "status_code", None) == 404:
            raise InputError(f"the hub has no model {repo!r} with the revision {revision or 'main'!r}") from error
        reason = str(error).strip().partition("\n")[0]
        raise UnreachableError(f"can't download {repo} from the hub: {reason}") from error


def _read_folder(folder: Path) -> TokenizerFiles:
    found = _present(folder, ("tokenizer.json", *PAIR, *_SIDE_FILES))
    if "tokenizer.json" in found:
        return _gather("tokenizer.json", found, folder)
    models = sorted(folder.glob("*.model"))
    if len(models) > 1:
        raise InputError(f"{folder} holds several models ({', '.join(path.name for path in models)}); name one of them")
    if models:
        return _gather("tokenizer.model", {"tokenizer.model": models[0]} | _present(folder, _SIDE_FILES), folder)
    if found.keys() & PAIR:
        return _gather("vocab.json", found | {name: folder / name for name in PAIR}, folder)
    if (folder / "tokenizer").is_dir():  # as in a fetched dataset
        return _read_folder(folder / "tokenizer")
    raise InputError(f"{folder} holds no tokenizer.json, no SentencePiece .model, and no vocab.json with merges.txt")


def _present(folder: Path, names: tuple[str, ...]) -> dict[str, Path]:
    return {name: folder / name for name in names if (folder / name).exists()}


def _gather(model_name: ModelName, paths: dict[str, Path], origin: Path) -> TokenizerFiles:
    return TokenizerFiles(model_name, {name: _read(path) for name, path in paths.items()}, str(origin.absolute()))


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_MODEL_BYTES >> 20} MiB for a tokenizer's file")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    return data
