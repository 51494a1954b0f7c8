"""Masking e-mail addresses and public IP addresses."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_network
from pathlib import Path

from veritok._curation.filters import Drop, Filter, TextDocument
from veritok._curation.filters.escapes import ESCAPED_QUOTE, Unescaped
from veritok._curation.filters.prose import MARKS
from veritok._curation.words import unspaced

_LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff"
_UNSPACED = "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in unspaced())
_SPACED = f"[^{MARKS}{_UNSPACED}{_LATIN}0-9]"
_SIGN = "[0-9._%+-]"
_MAX_NAME_CHARS = 64
_LOOK_AHEAD_CHARS = 16

# Read backwards from the @. Where no space says where a name starts, a change of script does.
_NAME = re.compile(
    rf"{_SIGN}*+[{_LATIN}](?:[{_LATIN}]|{_SIGN}|['\u2019](?=[{_LATIN}]))*+"
    rf"|{_SIGN}*+{_SPACED}(?:{_SPACED}|{_SIGN})*+|{_SIGN}++|[{_UNSPACED}]{{1,16}}"
)
_QUOTES = {'"': '"', "'": "'", "\u201c": "\u201d", "\u2018": "\u2019", "«": "»", ESCAPED_QUOTE: ESCAPED_QUOTE}
# Backwards too: a name in quotes, or the `{ann, bob}` of a paper's authors. In `"a" + b + "@harbour.org"`, the last two
# quotes enclose code, which starts with no letter.
_ENCLOSED_NAME = re.compile(
    "|".join(
        rf"{last}(?![ (\[,:=+])[^{first}{last}\n${{]*(?<=[^{MARKS}]){first}(?![^{MARKS}])"
        for first, last in _QUOTES.items()
    )
    + rf"|\}} ?(?:(?:[^{MARKS}]|{_SIGN})++ ?[,|;] ?)++(?:[^{MARKS}]|{_SIGN})++ ?\{{"
)
_NUMERIC_HOST = re.compile(r"\[(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|IPv6:[0-9A-Fa-f:.]{2,45})\]")
_HOST = re.compile(rf"(?:[^{MARKS}]|-){{1,63}}+(?:\.(?:[^{MARKS}]|-){{1,63}}+){{1,8}}")
# A word in another script, or with a capital, may follow an address without a space.
_ENDING = re.compile(rf"xn--[a-z0-9-]++|[A-Z]?[a-z]++|[A-Z]++|{_SPACED}++")
_FREE_MAIL = re.compile(r"(?:gmail|hotmail|outlook|yahoo)\.[a-z]{2,4}", re.ASCII | re.IGNORECASE)
# Read from the start of a match, with what follows it. In doubt it is an address.
_CODE = re.compile(
    r"""
      (?:git|hg)@(?:git(?:hub|lab)\.com|bitbucket\.org|[\w.-]++[:/]\S)      # a repository
    | [\w.+-]++@[\w.-]++:(?:~|[0-9]*/)                                      # a path on a host
    | [wWsSd]?\+@                                                           # a regular expression
    | (?![\w.+-]++@[\w.-]+\.(?:com|org|edu)\b)(?:
          (?:\w@[\w.]++|[\w.+-]++@\w\.[\w.]++)[(\[]                         # a call, with a name of one letter
        | [\w.+-]++@[\w.]+\.(?:to|int|run|show)\(
        | \w\w?@(?:self|this|cls)\.
        | [\w.+-]++@(?:self|this|cls)\.\w++(?:[(\[]|\.[a-z_]{3})
        | [\w.+-]++@[0-9]x\.(?:mov|zip)\b                                   # a file for a dense screen
    )
    """,
    re.ASCII | re.VERBOSE,
)

# These are from IANA's registries of special addresses. `is_global` won't do: it differs between Pythons.
_NOT_PUBLIC = tuple(
    map(
        ip_network,
        [
            "0.0.0.0/8",
            "10.0.0.0/8",
            "100.64.0.0/10",
            "127.0.0.0/8",
            "169.254.0.0/16",
            "172.16.0.0/12",
            "192.0.0.0/24",
            "192.0.2.0/24",
            "192.168.0.0/16",
            "198.18.0.0/15",
            "198.51.100.0/24",
            "203.0.113.0/24",
            "224.0.0.0/3",
            "2001:db8::/32",
        ],
    )
)

_DOTTED = re.compile(r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]")
_IPV4 = re.compile(r"(?<![A-Za-z0-9_.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?![A-Za-z0-9_]|\.[0-9]|-[A-Za-z])")
_COLONS = re.compile(r":[0-9A-Fa-f]{0,4}:")
_IPV6 = re.compile(
    r"(?<![A-Za-z0-9:])[23][0-9A-Fa-f]{3}(?::[0-9A-Fa-f]{0,4}){2,7}(?<![^:]:)(?![A-Za-z0-9]|:[0-9A-Fa-f])"
)

_CONTEXT_CHARS = 40
_AFTER_A_VERSION_WORD = re.compile(
    r"(?:\b(?:v|ver|versions?|releases?|rev|revision|build|firmware|patch|up(?:dat|grad)e[ds]?|sections?|chapter|clause"
    r"|paragraph|EC|OID)\b[.:=\"' ]*(?:(?:is|to|from|number) )?(?:[0-9.]+,? (?:and |or |to )?)*|§ ?|[=<>~]= ?)$",
    re.ASCII | re.IGNORECASE,
)
_JOINED_TO_A_NAME = re.compile(r"(?<![/A-Za-z.])[A-Za-z]+[/-]$")
_AFTER_A_PRODUCT = re.compile(
    r"\b(?!(?i:ip|ips|ipv4|dns|[a-z]*server|host|address|ping|from|at|to|and|or|use|try|user|client|gateway|proxy|contact)\b)"
    r"[A-Z][A-Za-z+#]* $",
    re.ASCII,
)
_LARGEST_MAJOR_VERSION = 30


class Pii(Filter):
    """Masks e-mail and public IP addresses in text, titles, URLs and kept fields, but no names or telephone numbers."""

    email: str = "email@example.com"
    """What replaces such an address. The default is reserved for examples."""
    ipv4: str = "192.0.2.1"
    """What replaces such an address. The default is reserved for examples."""
    ipv6: str = "2001:db8::1"
    """What replaces such an address. The default is reserved for examples."""

    def in_version(self, version: int) -> Filter:
        return _FirstPii(**dict(self)) if version == 1 else self

    def judge(self, document: TextDocument) -> str | Drop:
        return self._mask(document.text)

    @property
    def label_mask(self) -> Callable[[str], str] | None:
        return self.mask_label

    @property
    def string_edit(self) -> Callable[[str], str]:
        return self._mask

    def mask_label(self, label: str) -> str:
        """A title, a URL or a field without addresses. One may be joined on by `_`."""
        masked = self._mask(label)
        return "_".join(map(self._mask, masked.split("_"))) if "_" in masked else masked

    def _mask(self, text: str) -> str:
        """Addresses are looked for behind escapes too. The escapes around them stay, so JSON is still JSON."""
        plain = Unescaped(text)
        kinds = (_emails, self.email), (_public_ipv4, self.ipv4), (_public_ipv6, self.ipv6)
        spans = ((*span, mask) for find, mask in kinds for span in find(plain.text))
        masked = _replaced(text, [(plain.place(start), plain.place(stop), mask) for start, stop, mask in spans])
        # What only looks like an escape, as in `50%81.2.69.142`, must not hide an IP address.
        if len(plain.text) < len(text):
            for find, mask in kinds[1:]:
                masked = _replaced(masked, [(*span, mask) for span in find(masked)])
        return masked


def _replaced(text: str, spans: list[tuple[int, int, str]]) -> str:
    """The text with a mask in place of each span. One that starts inside another only lengthens that one."""
    pieces, done = list[str](), 0
    for start, stop, mask in sorted(spans, key=lambda span: span[0]):
        if start >= done:
            pieces += text[done:start], mask
        done = max(done, stop)
    return "".join([*pieces, text[done:]])


def _emails(text: str) -> Iterator[tuple[int, int]]:
    """Where each address starts and stops. In code, `@` multiplies or names a host."""
    text, done = text.replace("＠", "@"), 0
    for at in re.finditer("@", text):
        backwards = text[max(at.start() - _MAX_NAME_CHARS, done) : at.start()][::-1]
        name = _NAME.match(backwards) or _ENCLOSED_NAME.match(backwards)
        if name and (stop := _end_of_host(text, at.end())):
            start = at.start() - len(name[0].rstrip("."))
            if start < at.start() and not _CODE.match(text, start, stop + _LOOK_AHEAD_CHARS):
                yield start, (done := stop)


def _end_of_host(text: str, start: int) -> int | None:
    """The end of the last label that is a top-level domain. A sentence may go on right after its full stop."""
    host = found[0] if (found := _HOST.match(text, start)) else ""
    while "." in host:
        host, _, label = host.rpartition(".")
        endings = [word[0]] if (word := _ENDING.match(label)) else [label[:size] for size in range(len(label), 1, -1)]
        for ending in endings:
            if ending in _domains() or ending.startswith("xn--"):
                return start + len(host) + 1 + len(ending)
    return other.end() if (other := _FREE_MAIL.match(text, start) or _NUMERIC_HOST.match(text, start)) else None


@cache
def _domains() -> frozenset[str]:
    """In lower case, in capitals and with a first capital. The cases of these letters are alike in every Unicode."""
    lines = Path(__file__).with_name("domains.txt").read_text("utf-8").splitlines()
    names = [name for line in lines if not line.startswith("#") for name in line.split()]
    return frozenset(spelt for name in names for spelt in (name, name.upper(), name.capitalize()))


def _public_ipv4(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _matches(_IPV4, _DOTTED, text) if _is_ipv4(match))


def _public_ipv6(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _matches(_IPV6, _COLONS, text) if _is_public(IPv6Address, match[0]))


def _matches(pattern: re.Pattern[str], hint: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The pattern is tried only where a much quicker search has found what follows an address's first number."""
    done = 0
    while found := hint.search(text, done):
        starts = range(max(found.start() - 4, done), found.start())
        match = next(filter(None, (pattern.match(text, start) for start in starts)), None)
        if match:
            yield match
        done = match.end() if match else found.start() + 1


def _is_ipv4(match: re.Match[str]) -> bool:
    """Four numbers can as well be a version. Only the words before them tell, and in doubt they are masked."""
    before, numbers = match.string[max(match.start() - _CONTEXT_CHARS, 0) : match.start()], match[0].split(".")
    could_be_version = int(numbers[0]) <= _LARGEST_MAJOR_VERSION and len(set(numbers)) > 1
    if _AFTER_A_VERSION_WORD.search(before) or (could_be_version and _AFTER_A_PRODUCT.search(before)):
        return False
    if (could_be_version or numbers[1] == "0") and _JOINED_TO_A_NAME.search(before):  # a browser is at 120.0
        return False
    return _is_public(IPv4Address, match[0])


def _is_public(kind: type[IPv4Address | IPv6Address], text: str) -> bool:
    try:
        address = kind(text)
    except ValueError:
        return False
    return not any(address in network for network in _NOT_PUBLIC)


class _FirstPii(Pii):
    """That of editions 1 and 2. It knows only Latin letters, takes some code for an address, and masks text alone."""

    @property
    def label_mask(self) -> None:
        return None

    def _mask(self, text: str) -> str:
        name = "A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f"
        email = (
            rf"(?<![{name}._%+-])[{name}._%+-]{{1,64}}+(?:'[{name}._%+-]{{1,64}}+)?@(?:[{name}-]{{1,63}}+\.){{1,8}}"
            r"(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{2,24}(?![A-Za-z0-9])"
        )
        if "@" in text:
            text = re.sub(email, lambda _: self.email, text, flags=re.ASCII)
        if _DOTTED.search(text):
            text = _IPV4.sub(lambda match: self.ipv4 if _is_ipv4(match) else match[0], text)
        if _COLONS.search(text):
            text = _IPV6.sub(lambda match: self.ipv6 if _is_public(IPv6Address, match[0]) else match[0], text)
        return text
