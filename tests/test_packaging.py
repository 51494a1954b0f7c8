"""An installed veritok works away from its checkout, and without the links that are there for editors."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def repository(tmp_path):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    copy = tmp_path / "repository"
    for name in "veritok", "flows", "tasks", "storage", "configs":
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in ["init", "-q"], ["add", "."], ["commit", "-qm", "test"]:
        subprocess.run([*git, *arguments], check=True)
    return copy


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_builds_the_demo(repository, tmp_path, way):
    package = f"git+file://{repository}"
    if way == "wheel":  # made from the source distribution, which tests that too
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path / "dist", repository], check=True)
        (package,) = (tmp_path / "dist").glob("*.whl")
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, package], check=True)
    shutil.rmtree(repository)

    # -S skips the hook of the editable install; the dependencies still come from this environment.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    for command in "build demo --workers 1 --set corpus.dedup=near --name demo", "verify demo", "report demo":
        subprocess.run(
            [sys.executable, "-S", "-m", "veritok", *command.split()], cwd=tmp_path, env=environment, check=True
        )
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "veritok"}
