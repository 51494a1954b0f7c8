"""The order of the passes, which follows MediaWiki's own wherever the order changes the result."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from veritok._markup import grid
from veritok._markup.blocks import FIELD, PARAGRAPH, TABLE, Block, field
from veritok._markup.characters import ALL_MARKERS, CELL, GAP, HOLE, ITEM, MISSING, ROLE, Literals
from veritok._wikitext.editions import Correction
from veritok._wikitext.extensions import resolve_extensions
from veritok._wikitext.holes import Holes
from veritok._wikitext.inline import Links, choose_variants, remove_emphasis, unwrap_external_links
from veritok._wikitext.lines import (
    EDGE,
    cut_last_sections,
    mark_items,
    mark_roles,
    remove_roles,
    remove_switches,
    split_blocks,
)
from veritok._wikitext.punctuation import close_gaps, close_harmless_gaps
from veritok._wikitext.tables import cut_tables, read_table, remove_stray_rows, remove_tables
from veritok._wikitext.tags import decode_entities, fold_spaces, resolve_tags
from veritok._wikitext.templates import Expander, load_rulebook
from veritok._wikitext.writer import Markup, PageWriter

# As numbers, bytes are searched for several times faster.
_GAP, _HOLE, _MISSING, _ROLE, _NEWLINE = GAP + HOLE + MISSING + ROLE + b"\n"
_BLANK_MARKERS = bytes.maketrans(ALL_MARKERS + b"\n", b" " * (len(ALL_MARKERS) + 1))


class Cleaner:
    """Turns the pages of one wiki into plain text or Markdown, in time linear in a page's size.

    Args:
        language: The wiki's language code. One without a table of its own gets the common rules.
        namespaces: The local name of each namespace by its key, from the dump's `siteinfo`.
        templates: Rules by template name, which win over the shipped ones.
        edition: Which rules and corrections apply. The arguments after it need edition 2.
        markup: What to write.
        holes: What becomes of a sentence in which a dropped template stood as a word.
        drop_sections: The headings of the sections to leave out, in place of the language's list.

    Raises:
        InputError: One of `templates` is not a valid rule.
        UnsupportedError: This release has no such edition.
    """

    def __init__(
        self,
        language: str,
        namespaces: Mapping[int, str],
        templates: Mapping[str, str],
        edition: int = 1,
        *,
        markup: Markup = "plain",
        holes: Literal["keep", "drop"] = "keep",
        drop_sections: Sequence[str] | None = None,
    ) -> None:
        self._rulebook = load_rulebook(language, edition, namespaces, templates)
        self._language = self._rulebook.language
        self._links = Links(self._language, namespaces)
        self._writer = PageWriter(self._language, markup, drop_sections)
        self._holes = Holes(self._language, drops=holes == "drop")
        self._counts_holes = Correction.COUNTED_HOLES in self._language.corrections
        self.unknown_templates: Counter[str] = Counter()
        """How often each template was dropped for want of a rule, by its name in lower case."""
        self.lost_rows = 0
        """How many rows of tables Markdown lacks because their cells could not be placed."""

    @property
    def holes(self) -> int:
        """In how many sentences a dropped template stood as a word. Edition 1 does not count them."""
        return self._holes.count

    def clean(self, wikitext: str, title: str) -> str:
        """The page's text."""
        literals = Literals()
        text = self._preprocess(wikitext, title, literals)
        tables: list[bytes] = []
        if self._writer.keeps_structure:
            text, tables = cut_tables(text)
            text = mark_roles(remove_switches(text))
        else:
            text = mark_items(remove_switches(remove_tables(text)))
        blocks = self._writer.select(split_blocks(self._resolve_inline(text)))
        return self._writer.write(self._complete(blocks, tables, depth=0), title, literals)

    def _preprocess(self, wikitext: str, title: str, literals: Literals) -> bytes:
        """The page without comments, extension tags, templates and variants, any of which can hide its structure."""
        # With a newline before every line, a pattern for the start of a line has a literal to search for.
        text = b"\n" + wikitext.encode(errors="ignore")
        if ord("\r") in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        text = resolve_extensions(text, literals, self._language)
        if self._writer.dropped:
            text = cut_last_sections(text, self._writer.dropped)
        name, keeps_structure = title.encode(errors="ignore"), self._writer.keeps_structure
        text = Expander(text, name, self._rulebook, literals, self.unknown_templates, keeps_structure).expand()
        return choose_variants(text, self._language.variants)

    def _resolve_inline(self, text: bytes) -> bytes:
        """What the markup inside each line shows."""
        text = remove_emphasis(text)
        text = self._links.unwrap(text)
        text = unwrap_external_links(text)
        # Only now is a line that starts with a bar sure not to be part of a caption.
        prose = remove_stray_rows(text)
        if self._writer.keeps_structure and len(prose) < len(text):
            self.lost_rows += text.count(b"\n|-")
        text = resolve_tags(prose, self._language)
        text = fold_spaces(decode_entities(text, self._language))
        return close_harmless_gaps(self._holes.find(text + b"\n"))

    def _complete(self, blocks: Iterable[Block], tables: Sequence[bytes], depth: int) -> Iterator[Block]:
        """The blocks with their gaps closed, and with their tables and fields read."""
        for kind, nesting, text in blocks:
            if kind > FIELD:
                yield kind, nesting, self._mend(text, is_prose=kind <= 0)
            elif kind == TABLE:
                yield from self._read_table(tables[int(text)], tables, depth)
            else:
                label, *items = map(self._mend, text.split(CELL))
                yield field(label, [(PARAGRAPH, b"", item) for item in items])

    def _mend(self, text: bytes, is_prose: bool = True) -> bytes:
        if _ROLE in text:
            text = remove_roles(text)
        if _HOLE in text or (_MISSING in text and self._counts_holes):
            text = self._holes.settle(text) if is_prose else text.replace(HOLE, GAP)
        if _GAP in text or _MISSING in text:
            text = close_gaps(text.lstrip(ITEM))
        return text.strip(EDGE)

    def _read_table(self, source: bytes, tables: Sequence[bytes], depth: int) -> Iterable[Block]:
        table = read_table(source, self._language.unseen_classes)
        if depth >= grid.MAX_DEPTH:
            self.lost_rows += sum(bool(row.cells) for row in table.rows)
            return []
        for cell, text in zip(table.cells, self._resolve_cells(table.texts), strict=True):
            text = text.strip(b" \n")
            if text.translate(_BLANK_MARKERS) == text:
                cell.text = text
            elif _NEWLINE in text or _ROLE in text:
                cell.fill([block for block in self._complete(split_blocks(text), tables, depth + 1) if block[2]])
            else:
                cell.fill([(PARAGRAPH, b"", self._mend(text))])
        arranged = grid.arrange(table.caption, table.rows)
        self.lost_rows += arranged.lost_rows
        return self._writer.select(arranged.blocks)

    def _resolve_cells(self, texts: Sequence[bytes]) -> list[bytes]:
        """All at once, which is far quicker, unless markup that was left open in one cell runs into another."""

        def resolve(text: bytes) -> bytes:
            return self._resolve_inline(mark_roles(remove_switches(text)))

        resolved = resolve(CELL + (b"\n" + CELL).join(texts)).split(CELL)[1:]
        return resolved if len(resolved) == len(texts) else [resolve(CELL + text)[1:] for text in texts]
