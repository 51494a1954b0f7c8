"""The choices that a recipe makes about a page's text, whichever kind of dump the page comes from."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from veritok._markup.blocks import Block, section_name, without_empty_sections, without_sections, write_plain
from veritok._markup.characters import Literals
from veritok._markup.markdown import write_markdown
from veritok._wikitext.editions import Language

Markup: TypeAlias = Literal["plain", "markdown"]


class PageWriter:
    """Writes blocks in one markup, without the sections that are dropped: by default, Markdown's appendices."""

    def __init__(self, language: Language, markup: Markup, drop_sections: Sequence[str] | None) -> None:
        self.keeps_structure = markup == "markdown"
        """Whether tables and infoboxes are wanted."""
        if drop_sections is None:
            names = language.appendices if self.keeps_structure else frozenset()
        else:
            names = frozenset(name.encode(errors="ignore") for name in drop_sections)
        self.dropped = frozenset(map(section_name, names))
        """The names of the sections to leave out."""

    def select(self, blocks: Iterable[Block]) -> Iterable[Block]:
        """The blocks of the sections that are wanted."""
        return without_sections(blocks, self.dropped) if self.dropped else blocks

    def write(self, blocks: Iterable[Block], title: str, literals: Literals) -> str:
        """The page's text."""
        kept = without_empty_sections(blocks)
        if self.keeps_structure:
            text = write_markdown(kept, title.encode(errors="ignore"), literals)
        else:
            text = literals.restore(write_plain(kept))
        # Markers that are still in the text are not UTF-8, so decoding drops them.
        return text.decode(errors="ignore")
