"""Numbers as messages give them."""

from collections.abc import Mapping, Sequence


def plural(count: int, noun: str) -> str:
    """As in "1 file" and "1,024 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[str], separator: str, limit: int = 3) -> str:
    """As in "a, b, c, and 4 more"."""
    more = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return separator.join([*items[:limit], *more])


def format_size(size: float) -> str:
    """Bytes in decimal units, as in "51.8 kB"."""
    for unit in "B", "kB", "MB", "GB":
        if size < 999.5:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def describe_share(tokens: int, by_source: Mapping[str, int]) -> str:
    """Some tokens, and their percentage of those of all sources."""
    return f"{plural(tokens, 'token')} ({tokens / max(sum(by_source.values()), 1):.1%})"
