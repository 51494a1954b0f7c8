"""MediaWiki's XML exports, schemas 0.3 to 0.11.

Text is escaped in an export, so the bytes `<page>` only ever start a page, and each page is parsed on its own.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from urllib.parse import quote, urlsplit
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, fromstring
from xml.parsers import expat

from veritok._formats.base import FileSlice, FileType, Format, RawRecord, ReadOptions, Row, Site
from veritok._formats.faults import FileFault
from veritok._formats.segments import UnitBlock, segments
from veritok._formats.streams import peek
from veritok._wikitext import Cleaner

PAGE = b"<page>"
FOOTER = b"</mediawiki>"

_MAX_HEADER_BYTES = 2**20
_NUMBER = re.compile(r"[ \t\n]*(-?[0-9]{1,15})[ \t\n]*")
_TITLE = re.compile(rb"<title>([^<]{0,300})")
_WIKIMEDIA_HOST = re.compile(r"(?:.*\.)?wik(?:ipedia|tionary|ibooks|iquote|isource|iversity|ivoyage|imedia)\.org")
# Old schemas have no <redirect>, so there it is told by the magic word, as the large wikis spell it.
_REDIRECT = re.compile(
    r"[ \t\n]*[#＃](?:REDIRECT|REDIRECTION|WEITERLEITUNG|REDIRECCI[OÓó]N|RINVIA|DOORVERWIJZING|PATRZ|REDIRECIONAMENTO"
    r"|ПЕРЕНАПРАВЛЕНИЕ|перенаправление|ΑΝΑΚΑΤΕΥΘΥΝΣΗ|転送|リダイレクト|重定向)[ \t\n:]*\[\[",
    re.ASCII | re.IGNORECASE,
)


class MediaWiki(Format):
    """A page is a record. An article's text is its newest revision, cleaned of wikitext."""

    cut = "ranges"
    settings = ("language", "templates", "markup", "holes", "drop_sections")
    is_numbered = False

    def __init__(self, options: ReadOptions, file_type: FileType) -> None:
        super().__init__(options, file_type)
        assert file_type.site
        self._site = file_type.site

    @classmethod
    def site(cls, blocks: Iterable[bytes]) -> Site:
        head, _ = peek(blocks, lambda head: b"</id>" in head or len(head) > _MAX_HEADER_BYTES)
        return read_site(head[:_MAX_HEADER_BYTES])

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        for data, is_last in segments(part.unit_blocks, PAGE, with_head=False):
            yield RawRecord("a page", _without_footer(data) if is_last else data)

    def first(self, blocks: Iterable[UnitBlock], limit: int) -> Iterator[tuple[bytes, bool]]:
        for number, segment in enumerate(segments(blocks, PAGE, with_head=True)):
            yield (PAGE + segment.data, True) if number else (segment.data, False)
            if number == limit and not segment.is_last:
                yield FOOTER, False
                return

    def row(self, record: RawRecord) -> Row:
        page = _parse(record.data)
        title = page.findtext("title") or ""
        if (page_id := _number(page, "id")) is None:
            raise FileFault(f"has a page without a numeric <id>: {title!r}")
        id_, namespace = str(page_id), _namespace(page, title, self._site)
        revision = max(page.findall("revision"), key=_age, default=None)
        # Other slots have a <text> too, but inside <content>: the direct child is the article.
        text = None if revision is None else revision.find("text")
        wikitext = "" if text is None else text.text or ""
        is_wanted = namespace == 0 and page.find("redirect") is None
        # Only a stub dump says where the text is kept. In a full dump, one lost text matters only if it is wanted.
        if not wikitext and text is not None and _is_stub(text) and (is_wanted or "id" in text.attrib):
            return self._without_text(Row(id_, title), is_stub_dump=bool({"id", "location"} & text.attrib.keys()))
        if namespace != 0:
            return Row(id_, title, reason="namespace", detail=str(namespace))
        if not is_wanted:
            return Row(id_, title, reason="redirect")
        if revision is None or text is None or text.get("deleted") is not None:
            return Row(id_, title, reason="no_text")
        if (model := revision.findtext("model") or "wikitext") != "wikitext":
            return Row(id_, title, reason="content_model", detail=model[:80])
        if _REDIRECT.match(wikitext):
            return Row(id_, title, reason="redirect")
        if len(text):
            raise FileFault(f"has XML elements inside the text of the page {title!r}: an export escapes its < and >")
        cleaned = self._cleaner.clean(wikitext, title)
        self.holes, self.lost_rows = self._cleaner.holes, self._cleaner.lost_rows
        url = page_url(self._site, title)
        return Row(id_, title, url, cleaned, _number(revision, "id"), revision.findtext("timestamp"))

    @cached_property
    def _cleaner(self) -> Cleaner:
        options = self.options
        cleaner = Cleaner(
            options.language,
            self._site.namespaces,
            options.templates,
            options.version,
            markup=options.markup,
            holes=options.holes,
            drop_sections=options.drop_sections,
        )
        self.unknown_templates = cleaner.unknown_templates
        return cleaner

    def _without_text(self, row: Row, *, is_stub_dump: bool) -> Row:
        """The exporter writes a size and no text for a body that the wiki has lost. Edition 1 calls that malformed."""
        if self.options.on_error == "drop" and (is_stub_dump or self.options.version == 1):
            return row._replace(reason="malformed", detail="the export holds no text for it")
        if is_stub_dump:
            raise FileFault(
                f"has no text for the page {row.title!r}, as in a stub dump: get the pages-articles dump instead, "
                'or set on_error = "drop" if only a few pages lack theirs'
            )
        return row._replace(reason="no_text")


def read_site(head: bytes) -> Site:
    """Read the header from the start of an export, given in UTF-8."""
    header, page, first_page = head.partition(PAGE)
    if re.search(rb"<!(?:DOCTYPE|ENTITY)", header):
        raise FileFault("has a DTD or an entity declaration, which no MediaWiki export has and veritok refuses to read")
    try:
        text = re.sub(r"\A[\ufeff \t\r\n]*(?:<\?xml [^>]*>)?", "", header.decode())
        root = fromstring(text + FOOTER.decode() if page else text)
    except (ParseError, UnicodeDecodeError) as error:
        raise FileFault(f"is cut short or broken before its first <page>: {error}") from None
    if others := [tag for child in root if (tag := child.tag.rpartition("}")[2]) != "siteinfo"]:
        raise FileFault(f"holds <{others[0]}> where a plain <page> should be: get a pages-articles dump")
    base, database = ((root.findtext(f"{{*}}siteinfo/{{*}}{tag}") or "").strip() for tag in ("base", "dbname"))
    first_id = re.search(rb"<id>\s*([0-9]{1,15})", first_page)
    namespaces = {
        int(key[1]): namespace.text or ""
        for namespace in root.iterfind("{*}siteinfo/{*}namespaces/{*}namespace")
        if (key := _NUMBER.fullmatch(namespace.get("key", "")))
    }
    site = site_at(base, database, root.get("{http://www.w3.org/XML/1998/namespace}lang", ""))
    return site.model_copy(update={"namespaces": namespaces, "first_page": int(first_id[1]) if first_id else None})


def site_at(url: str, database: str, language: str) -> Site:
    """The wiki that has a page at this address."""
    article_path = match[0] if (match := re.match(r".*?(?:/wiki/|[?&]title=)|.*/", url)) else ""
    return Site(
        database=database or _database_from(url),
        language=language,
        article_path=article_path,
        namespaces={},
        first_page=None,
        is_wikimedia=_WIKIMEDIA_HOST.fullmatch(_host(article_path)) is not None,
    )


def page_url(site: Site, title: str) -> str:
    """A page's address as MediaWiki spells it, or nothing if the wiki's is not known."""
    return site.article_path and site.article_path + quote(title.replace(" ", "_"), safe=";@$!*(),/~:")


def _without_footer(data: bytes) -> bytes:
    page, footer, rest = data.rpartition(FOOTER)
    if not footer:
        place = "after" if data.rstrip().endswith(b"</page>") else "in the middle of"
        raise FileFault(f"is cut short: it stops {place} the page {_title_in(data)!r}; download or copy it again")
    return page + rest


def _parse(data: bytes) -> Element:
    """What `fromstring` gives, which is slower because it makes a string of each line and each entity."""
    parser, tree = expat.ParserCreate(namespace_separator="}"), TreeBuilder()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = tree.start, tree.end, tree.data
    try:
        parser.Parse(PAGE + data, True)
        return tree.close()
    except expat.ExpatError as error:
        if FOOTER in data:
            raise FileFault(f"goes on after its {FOOTER.decode()}: give each export as a file of its own") from None
        raise FileFault(f"has broken XML in or just after the page {_title_in(data)!r}: {error}") from None


def _namespace(page: Element, title: str, site: Site) -> int:
    if (number := _number(page, "ns")) is not None:
        return number
    prefix, colon, _ = title.partition(":")
    return next((number for number, name in site.namespaces.items() if colon and name == prefix), 0)


def _age(revision: Element) -> tuple[str, int]:
    return revision.findtext("timestamp") or "", _number(revision, "id") or 0


def _is_stub(text: Element) -> bool:
    promises_text = text.get("bytes", "1" if "id" in text.attrib else "0") not in ("", "0")
    return promises_text and "deleted" not in text.attrib


def _number(parent: Element, tag: str) -> int | None:
    match = _NUMBER.fullmatch(parent.findtext(tag) or "")
    return int(match[1]) if match else None


def _title_in(data: bytes) -> str:
    match = _TITLE.search(data)
    return match[1].decode(errors="replace") if match else "(no title)"


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _database_from(base: str) -> str:
    match = re.fullmatch(r"([a-z-]+)\.wikipedia\.org", _host(base))
    return match[1].replace("-", "_") + "wiki" if match else ""
