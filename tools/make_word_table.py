"""Write veritok/_curation/words.json from this interpreter's Unicode data.

The table is shipped, so that curation doesn't change with the interpreter. A new table changes which documents are
kept: raise the version of the curate step with it.
"""

import json
import sys
import unicodedata
from itertools import groupby
from pathlib import Path

UNSPACED_NAMES = ("CJK ", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
APOSTROPHES = "'‘’ʼ`´＇"


def kind_of(char: str) -> str:
    category = unicodedata.category(char)
    if char in APOSTROPHES or category == "Cf":
        return "ignored"
    if category[0] in "PSZ" or category == "Cc":
        return "separator"
    return "unspaced" if unicodedata.name(char, "").startswith(UNSPACED_NAMES) else "letter"


def is_symbol(char: str) -> bool:
    return unicodedata.category(char)[0] == "S" and kind_of(char) == "separator"


def fold(char: str) -> str:
    is_width_form = unicodedata.decomposition(char).startswith(("<wide>", "<narrow>"))
    return (unicodedata.normalize("NFKC", char) if is_width_form else char).casefold()


def main() -> None:
    chars = [chr(code) for code in range(sys.maxunicode + 1)]
    ranges: dict[str, list[list[int]]] = {"separator": [], "ignored": [], "unspaced": [], "letter": []}
    for kind, run in groupby(chars, kind_of):
        codes = list(map(ord, run))
        ranges[kind].append([codes[0], codes[-1]])
    del ranges["letter"]  # all that is not listed
    runs = (list(map(ord, run)) for is_one, run in groupby(chars, is_symbol) if is_one)
    ranges["symbol"] = [[codes[0], codes[-1]] for codes in runs]
    folds = {char: fold(char) for char in chars if fold(char) != char and kind_of(char) in ("letter", "unspaced")}
    table = {"unicode": unicodedata.unidata_version, **ranges, "fold": folds}
    lines = (f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
    path = Path(__file__).parent.parent / "veritok" / "_curation" / "words.json"
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
