"""Links give their labels. Files, categories and links to other languages give nothing."""

import re
from collections.abc import Mapping

from veritok.tasks.wikitext.language import Language
from veritok.tasks.wikitext.letters import lower, upper_first
from veritok.tasks.wikitext.markers import GAP

_FILE_NAMESPACE = 6
_CATEGORY_NAMESPACE = 14
# Captions nest links two or three deep. Each level costs a pass over the page, so the depth is bounded.
_MAX_NESTING = 4

# Any byte but a bracket, pipe, colon or control character. Listing what is allowed matches faster than excluding.
_ORDINARY = rb"[ -9;-Z^-{}-\xff]"
# Nearly every link has no colon and nothing nested in it, and is unwrapped without leaving the regex engine.
_PLAIN = re.compile(rb"\[\[(?:%b*+\||)(%b++)\]\]" % (_ORDINARY, _ORDINARY))
_WITHOUT_BRACKETS = rb"[\0-Z\\^-\xff]*+(?=\]\])"
# A label may hold single brackets, paired or not. Of three closing ones the first is the label's, if it opened one.
_WITH_BRACKETS = rb"(?>(?:[^\[\]]++|\[[^\[\]]*+\](?!\](?!\]))|\[(?!\[)|\](?!\]))*)"
_INNERMOST = re.compile(rb"\[\[(?!\[)(%b|%b)\]\]" % (_WITHOUT_BRACKETS, _WITH_BRACKETS))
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
        text = b"".join(_PLAIN.split(text))
        for _ in range(_MAX_NESTING):
            pieces = _INNERMOST.split(text) if ord("[") in text else [text]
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
