"""Telling the folders that `fetch` wrote from data. Read as Parquet files, a corpus would lose its splits."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from veritok._formats import choosing
from veritok._util.urls import redact
from veritok.errors import InputError
from veritok.storage.artifacts import Artifact
from veritok.storage.opening import MANIFEST, OWN_NAME, is_fetched, open_folder
from veritok.tasks.download import Origin

_FIRST_PART = "train/part-00000.parquet"


def fetched_corpora(path: str, origins: Sequence[Origin], warn: Callable[[str], None]) -> list[str]:
    """The fetched folders that the files of a path lie in, as they would be typed here."""
    homes = {origin.name: _home_of(origin.url) for origin in origins if os.path.isabs(origin.url)}
    typed = Path(path).expanduser()
    spell = str if typed.is_absolute() else os.path.relpath
    inside = [spell(home) for home in dict.fromkeys(homes.values()) if home]
    folders = [path] if is_fetched(typed) else inside
    others = [name for name, home in homes.items() if not home and _is_data(name)]
    if folders and others and not is_fetched(typed):
        raise InputError(
            f"{path} holds the fetched folder {folders[0]} beside other files, such as {others[0]}: "
            "give that folder and the other files each by their own paths"
        )
    for folder in folders:
        _require_corpus(folder)
        if folder != path:
            warn(f"{path}: {folder} is a fetched corpus, so all of it is the source, with its splits")
    return folders


def refuse_fetched(path: str, names: Sequence[str]) -> None:
    """For the files of an archive or of a remote folder, where a fetched folder can't be opened."""
    tops = {name.removesuffix(MANIFEST) for name in names if name.endswith(MANIFEST)}
    if not {top + _FIRST_PART for top in tops}.isdisjoint(names):
        raise InputError(
            f"{redact(path)} seems to hold what `veritok fetch` wrote: give that as a folder on this machine, "
            "with its hidden files, so that its documents keep their split"
        )


def _home_of(file: str) -> str | None:
    """The fetched folder that a file is part of. Either may be a link."""
    for path in (file, os.path.realpath(file)) if os.path.islink(file) else (file,):
        folder, name = os.path.split(path)
        if OWN_NAME.fullmatch(name) or name.endswith(".parquet"):
            real = Path(folder).resolve()
            for home, own_name in (real, name), (real.parent, f"{real.name}/{name}"):
                if OWN_NAME.fullmatch(own_name) and is_fetched(home):
                    return str(home)
    return None


def _is_data(name: str) -> bool:
    return choosing.is_chosen(name, None) and not choosing.is_about_the_rest(name, None)


def _require_corpus(folder: str) -> None:
    artifact = Artifact.read(*open_folder(folder))
    if artifact.kind != "corpus":
        corpus = artifact.digest_of("corpus") or "CORPUS"
        raise InputError(
            f"{folder} is a fetched {artifact.kind}, which holds no text: "
            f"fetch the corpus with `veritok fetch {corpus} FOLDER`, and give that folder"
        )
