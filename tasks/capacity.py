"""Editions 1 and 2 keep each list in one record. What can't fit in it is refused before any work is done."""

from collections.abc import Sequence

from veritok._formats.choosing import formats_for
from veritok.configs.editions import IDS_BY_PATH, PAGED_LISTS
from veritok.configs.recipe import Recipe
from veritok.errors import InputError
from veritok.storage.records import MAX_JSON_BYTES
from veritok.tasks.download.stage import LocatedSource

# The fewest bytes that each takes, so that nothing is refused which would have fitted.
_FILE_BYTES, _NAME_BYTES, _UNIT_BYTES = 265, 19, 128
_RANGED = {"mediawiki", "parquet", "jsonl", "lines"}
"""The formats in which a file has a unit for each `unit_size` of its bytes, or more."""


def check_capacity(recipe: Recipe, sources: Sequence[LocatedSource]) -> None:
    """Raise `InputError` if the sources' files or their units are too many for the recipe's edition."""
    if recipe.edition >= PAGED_LISTS:
        return
    files = manifest_bytes = units = 0
    for source in (each for each in sources if not each.settings.limit):
        for origin in source.origins:
            formats = {source.settings.format} if source.settings.format else set(formats_for(origin.name))
            is_named = formats == {"text"} and (origin.is_named or recipe.edition >= IDS_BY_PATH)
            files += 1
            manifest_bytes += _FILE_BYTES + (_NAME_BYTES + len(origin.name)) * (is_named and origin.name != origin.url)
            units += max((origin.size or 0) // source.settings.unit_size * bool(formats and formats <= _RANGED), 1)
    if max(manifest_bytes, units * _UNIT_BYTES) > MAX_JSON_BYTES:
        raise InputError(
            f"{files:,} files in at least {units:,} units are too many for edition {recipe.edition}, which lists them "
            f"in {MAX_JSON_BYTES >> 20} MiB: put `edition = {PAGED_LISTS}` at the top of the recipe"
        )
