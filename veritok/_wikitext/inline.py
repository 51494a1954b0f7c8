"""The markup inside a line: links, bold and italics, and the variants of a word in several scripts."""

import re
from collections.abc import Mapping, Sequence

from veritok._markup.characters import GAP, SEAM, lower, upper_first
from veritok._wikitext.editions import Language

# Links give their labels. Files, categories and links to other languages give nothing.

_FILE_NAMESPACE = 6
_CATEGORY_NAMESPACE = 14
# Captions nest links two or three deep. Each level costs a pass over the page, so the depth is bounded.
_MAX_LINK_NESTING = 4

# Any byte but a bracket, pipe, colon or control character. Listing what is allowed matches faster than excluding.
_ORDINARY = rb"[ -9;-Z^-{}-\xff]"
# Nearly every link has no colon and nothing nested in it, and is unwrapped without leaving the regex engine.
_PLAIN_LINK = re.compile(rb"\[\[(?:%b*+\||)(%b++)\]\]" % (_ORDINARY, _ORDINARY))
_WITHOUT_BRACKETS = rb"[\0-Z\\^-\xff]*+(?=\]\])"
# A label may hold single brackets, paired or not. Of three closing ones the first is the label's, if it opened one.
_WITH_BRACKETS = rb"(?>(?:[^\[\]]++|\[[^\[\]]*+\](?!\](?!\]))|\[(?!\[)|\](?!\]))*)"
_INNERMOST_LINK = re.compile(rb"\[\[(?!\[)(%b|%b)\]\]" % (_WITHOUT_BRACKETS, _WITH_BRACKETS))
_PREFIX = re.compile(rb"([^:|\[\]\n]{1,64}+):")
_MEDIA_FILE = re.compile(rb"[^|\n]{1,255}?\.(?i:jpe?g|png|svg|gif|tiff?|webp|og[gva]|webm) *\|")
_NOT_IN_A_TARGET = re.compile(rb"[\n\[\]{}]")

_SCHEME = rb"(?i:https?://|ftps?://|//|mailto:|news:|ircs?://|gopher://|telnet://|git://|svn://|urn:)"
_EXTERNAL = re.compile(rb'\[%b[^\s\[\]<>"]++[ \t]*+((?>(?:[^\[\]\n]++|\[(?!%b))*))\]' % (_SCHEME, _SCHEME))


class Links:
    """The internal links of one wiki."""

    def __init__(self, language: Language, namespaces: Mapping[int, str]) -> None:
        local = (namespaces.get(key, "") for key in (_FILE_NAMESPACE, _CATEGORY_NAMESPACE))
        self._hidden = language.hidden_namespaces | {lower(name.encode(errors="ignore")) for name in local if name}
        self._other_wikis = language.wiki_codes - {language.code}
        # Most hidden links are known by one look-up, as their prefix is spelled in the usual way.
        usual = (name + b":" for name in (*self._other_wikis, *map(upper_first, self._hidden)))
        self._usual_prefixes = {prefix for prefix in usual if self._is_hidden(prefix)}

    def unwrap(self, text: bytes) -> bytes:
        """Brackets without a partner stay, as they do in MediaWiki."""
        text = b"".join(_PLAIN_LINK.split(text))
        for _ in range(_MAX_LINK_NESTING):
            pieces = _INNERMOST_LINK.split(text) if ord("[") in text else [text]
            if len(pieces) == 1:
                break
            pieces[1::2] = map(self._shown, pieces[1::2])
            text = b"".join(pieces)
        return text

    def _shown(self, link: bytes) -> bytes:
        """What the text between a pair of double brackets shows."""
        if link[: link.find(b":") + 1] in self._usual_prefixes or self._is_hidden(link):
            return GAP
        target, _, label = link.partition(b"|")
        if target.startswith((b"http://", b"https://")):
            return b"&#91;[%b]&#93;" % link
        if _NOT_IN_A_TARGET.search(target) or not target.strip():
            return b"&#91;&#91;%b&#93;&#93;" % link
        return label or self._page_name(target.strip())

    def _is_hidden(self, link: bytes) -> bool:
        prefix = _PREFIX.match(link)
        if not prefix:
            return False
        name = lower(prefix[1].replace(b"_", b" ").strip())
        if name in self._other_wikis or name in self._hidden:
            return True
        # A name for the file namespace that neither the dump nor the rules list.
        return name != b"media" and bool(_MEDIA_FILE.match(link))

    def _page_name(self, target: bytes) -> bytes:
        """A leading colon makes an ordinary link of one to a file or category, whose name is all that is prose."""
        if not target.startswith(b":"):
            return target
        namespace, _, name = target[1:].partition(b":")
        return name if lower(namespace) in self._hidden else target[1:]


def unwrap_external_links(text: bytes) -> bytes:
    """A link without a label shows only a number, like a reference, so it goes."""
    if ord("[") not in text:
        return text
    pieces = _EXTERNAL.split(text)
    pieces[1::2] = [label or GAP for label in pieces[1::2]]
    return b"".join(pieces)


# Bold and italics, which are told from apostrophes a line at a time.

_RUN = re.compile(rb"(''+)")
_ITALICS = re.compile(rb"''")
_BOLD = re.compile(rb"'''")


def remove_emphasis(text: bytes) -> bytes:
    """Drop the apostrophes that are markup, and keep the others."""
    pieces: list[bytes] = []
    position = 0
    # Two apostrophes are always italics; only a line with a longer run needs thought.
    while bold := _BOLD.search(text, position):
        start = text.rfind(b"\n", 0, bold.start()) + 1
        end = text.find(b"\n", bold.end())
        if end < 0:
            end = len(text)
        pieces += text[position:start], _resolve_line(text[start:end])
        position = end
    pieces.append(text[position:])
    return b"".join(_ITALICS.split(b"".join(pieces)))


def _resolve_line(line: bytes) -> bytes:
    """The line without its emphasis. Seams keep the apostrophes that stay from forming new runs."""
    if line.find(b"''''") < 0 and line.count(b"'''") % 2 == 0:
        return line.replace(b"'''", b"")
    pieces = _RUN.split(line)
    lengths = [len(run) for run in pieces[1::2]]
    # Of four apostrophes the first is text, and so are all before the last five.
    kept = [1 if length == 4 else max(length - 5, 0) for length in lengths]
    marks = [length - spare for length, spare in zip(lengths, kept, strict=True)]
    italics, bolds = len(marks) - marks.count(3), len(marks) - marks.count(2)
    if italics % 2 and bolds % 2 and 3 in marks:
        candidates = [index for index, mark in enumerate(marks) if mark == 3]
        kept[min(candidates, key=lambda index: _unlikeliness(pieces[2 * index]))] += 1
    pieces[1::2] = [(SEAM + b"'" + SEAM) * count for count in kept]
    return b"".join(pieces)


def _unlikeliness(before: bytes) -> int:
    """MediaWiki's guess at which bold mark is an apostrophe and italics: best after one letter, as in l'''amour''."""
    if before.endswith(b" "):
        return 2
    return 0 if before[-2:-1] == b" " else 1


# The markup of wikis that are read in several scripts: `-{zh-hans:软件;zh-hant:軟體}-`.

_MAX_VARIANT_NESTING = 3
_INNERMOST_VARIANTS = re.compile(rb"-\{((?>(?:[^-}]++|-(?!\{)|\}(?!-))*))\}-")
_FLAGS = re.compile(rb"([-A-Za-z; ]{0,40})\|")
_LABEL = re.compile(rb"(?:\A|;)(?:[^;:=]*+=>)?\s*+((?:zh|sr|kk|ku|uz|gan|wuu|crh|tg|iu|shi)(?:-[A-Za-z]++)?)\s*+:")
# These set a rule or a title for the page, and show nothing in place.
_SILENT_FLAGS = frozenset({b"H", b"T", b"-"})


def choose_variants(text: bytes, preferred: Sequence[bytes]) -> bytes:
    """Keep the first of the `preferred` variants that each span offers. A wiki with none has no such markup."""
    for _ in range(_MAX_VARIANT_NESTING if preferred else 0):
        text, count = _INNERMOST_VARIANTS.subn(lambda span: _choose(span[1], preferred), text)
        if not count:
            break
    return text


def _choose(body: bytes, preferred: Sequence[bytes]) -> bytes:
    if flags := _FLAGS.match(body):
        names = set(flags[1].replace(b";", b" ").split())
        body = body[flags.end() :]
        if names & _SILENT_FLAGS:
            return b""
        if b"R" in names:
            return body
    plain, *labelled = _LABEL.split(body)
    if plain.strip() or not labelled:
        return body
    offered = {name.lower(): text for name, text in zip(labelled[::2], labelled[1::2], strict=True)}
    chosen: bytes = next((offered[name] for name in preferred if name in offered), labelled[1])
    return chosen.strip().removesuffix(b";")
