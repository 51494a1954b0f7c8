"""C4's rules (Raffel et al., 2020, section 2.2) without the list of bad words. They remove lines as well as pages."""

import re
from itertools import islice
from typing import ClassVar, Literal

from pydantic import StrictBool

from veritok._curation.filters import Amount, ConversationDocument, Drop, TextDocument, prose
from veritok._curation.filters.language import EnglishRules
from veritok._util.models import added
from veritok.errors import InputError

_CITATION = re.compile(r"\[(?:[0-9]*|edit|citation needed)\]")
_UNSPACED = re.compile(f"[^{prose.SPACES}]+")
_NOTICES = (
    "javascript",
    "terms of use",
    "privacy policy",
    "cookie policy",
    "uses cookies",
    "use of cookies",
    "use cookies",
)


class C4(EnglishRules):
    """C4's rules for English, without the list of bad words. They remove lines as well as pages."""

    lists: ClassVar[tuple[str, ...]] = ("drop_lines_with", "drop_pages_with")

    language: Literal["en"] | None = added(None)
    """`"en"` applies the rules even if most of the source is in another language."""
    min_sentences: Amount = 5
    """The fewest sentences in a page."""
    min_line_words: Amount = 3
    """A line with fewer words is removed."""
    max_word_length: Amount = 1000
    """A line with a longer word is removed."""
    end_punctuation: StrictBool = True
    """Whether a line must end as a sentence does."""
    remove_citations: StrictBool = True
    """Whether marks such as `[1]` are removed."""
    drop_lines_with: tuple[str, ...] = _NOTICES
    """Phrases that remove a line, in any case."""
    drop_pages_with: tuple[str, ...] = ("lorem ipsum", "{")
    """Phrases that drop the page if a kept line has one."""

    def judge(self, document: TextDocument) -> str | Drop:
        if isinstance(document, ConversationDocument):
            raise InputError("it cuts lines out of web pages, which would spoil a conversation: take it out")
        is_markdown = prose.is_markdown(document.text)
        line_phrases, page_phrases = _folded(self.drop_lines_with), _folded(self.drop_pages_with)
        kept, sentences = [], 0
        for line in prose.lines(prose.without_code_and_tables(document.text) if is_markdown else document.text):
            line = line.strip(prose.SPACES)
            if self.remove_citations and "[" in line:
                line = _CITATION.sub("", line)
            said = prose.unmarked(line) if is_markdown else line
            if not self._is_prose(said):
                continue
            folded = said.encode().lower()
            if any(map(folded.__contains__, line_phrases)):
                continue
            if any(map(folded.__contains__, page_phrases)):
                return Drop("drop_pages_with")
            if sentences < self.min_sentences:
                sentences += prose.count_sentences(said)
            kept.append(line)
        return "\n".join(kept).strip(prose.SPACES) if sentences >= self.min_sentences else Drop("min_sentences")

    def _is_prose(self, line: str) -> bool:
        if self.end_punctuation and (not line.endswith((".", "?", "!", '"', "'")) or line.endswith("...")):
            return False
        longest = self.max_word_length
        if len(line) > longest and any(len(word) > longest for word in _UNSPACED.findall(line)):
            return False
        return len([*islice(_UNSPACED.finditer(line), self.min_line_words)]) == self.min_line_words


def _folded(phrases: tuple[str, ...]) -> list[bytes]:
    return [phrase.encode().lower() for phrase in phrases]
