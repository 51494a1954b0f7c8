"""Links give their labels. Files, categories and links to other languages give nothing."""

import re
from collections.abc import Mapping

from veritok.tasks.wikitext.language import Language
from veritok.tasks.wikitext.letters import lower
from veritok.tasks.wikitext.markers import GAP

_FILE_NAMESPACE = 6
_CATEGORY_NAMESPACE = 14
# Captions nest links two or three deep. Each level costs a pass over the page, so the depth is bounded.
_MAX_NESTING = 4

# Any byte but a bracket, pipe, colon or control character. Listing what is allowed matches faster than excluding.
_ORDINARY = rb"[ -9;-Z^-{}-\xff]"
# Nearly every link has no colon and nothing nested in it, and is unwrapped without leaving the regex engine.
_PLAIN = re.compile(rb"\[\[(?:%b*+\||)(%b++)\]\]" % (_ORDINARY, _ORDINARY))
# A label may hold single brackets, paired or not. Of three closing ones the first is the label's, if it opened one.
_INNERMOST = re.compile(rb"\[\[(?!\[)((?>(?:[^\[\]]++|\[[^\[\]]*+\](?!\](?!\]))|\[(?!\[)|\](?!\]))*))\]\]")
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

    def unwrap(self, text: bytes) -> bytes:
        """Brackets without a partner stay, as they do in MediaWiki."""
        text = b"".join(_PLAIN.split(text))
        for _ in range(_MAX_NESTING):
            pieces = _INNERMOST.split(text) if b"[" in text else [text]
            if len(pieces) == 1:
                break
            pieces[1::2] = map(self._shown, pieces[1::2])
            text = b"".join(pieces)
        return text

    def _shown(self, link: bytes) -> bytes:
        """What the text between a pair of double brackets shows."""
        if prefix := _PREFIX.match(link):
            name = prefix[1]
            if name not in self._other_wikis:
                name = lower(name.replace(b"_", b" ").strip())
            if name in self._other_wikis or name in self._hidden:
                return GAP
            if name != b"media" and _MEDIA_FILE.match(link):
                # A name for the file namespace that neither the dump nor the rules list.
                return GAP
        target, _, label = link.partition(b"|")
        if target.startswith((b"http://", b"https://")):
            return b"&#91;[%b]&#93;" % link
        if _NOT_IN_A_TARGET.search(target) or not target.strip():
            return b"&#91;&#91;%b&#93;&#93;" % link
        return label or self._page_name(target.strip())

    def _page_name(self, target: bytes) -> bytes:
        """A leading colon makes an ordinary link of one to a file or category, whose name is all that is prose."""
        if not target.startswith(b":"):
            return target
        namespace, _, name = target[1:].partition(b":")
        return name if lower(namespace) in self._hidden else target[1:]


def unwrap_external_links(text: bytes) -> bytes:
    """A link without a label shows only a number, like a reference, so it goes."""
    if b"[" not in text:
        return text
    pieces = _EXTERNAL.split(text)
    pieces[1::2] = [label or GAP for label in pieces[1::2]]
    return b"".join(pieces)
