"""The first stage: find the source files that a recipe names, check them, and put them in the store."""

from collections.abc import Callable
from pathlib import Path

from veritok.configs.editions import NEWEST
from veritok.configs.recipe import SourceSettings
from veritok.tasks.download.crawl import locate_crawl
from veritok.tasks.download.mirror import Mirror
from veritok.tasks.download.origins import Located, Origin
from veritok.tasks.download.selection import locate_files, locate_listed
from veritok.tasks.download.storing import download, open_stream

__all__ = ["Located", "Mirror", "Origin", "download", "locate", "locate_files", "open_stream"]


def locate(
    source: SourceSettings, folder: Path, edition: int = NEWEST, warn: Callable[[str], None] = lambda _: None
) -> Located:
    """A source's files in reading order: those that it lists, or else its crawl's or the parts of its wiki's dump."""
    if source.files:
        return locate_listed(source, folder, edition, warn)
    return locate_crawl(source, folder) if source.crawl else Mirror(source, folder).locate()
