"""Write veritok/_curation/filters/thresholds.json from FineWeb-2's settings for each language.

    python -m tools.make_language_table fineweb2-thresholds.jsonl.xz /usr/share/iso-codes/json/iso_639-3.json

The first file has a line for each of the files in `configs/` of huggingface/fineweb-2, with its name as `language`. The
second is from Debian's iso-codes. A new table changes which documents are kept, so it needs a new edition.
"""

import json
import lzma
import sys
from pathlib import Path
from typing import Any

CREDIT = "The thresholds and stop words of FineWeb-2 (Penedo et al., 2025; huggingface/fineweb-2), under Apache-2.0."

# These codes stand for a group of languages, or FineWeb-2 uses another. Each gets the one that is written most.
_MEANT = """
ak:twi ar:arb ay:ayr az:azj bh:bho cr:crk et:ekk ff:fuv gn:gug hmn:mww ik:esk iu:ike kg:kng kr:knc ku:kmr kv:kpv
lv:lvs mg:plt mn:khk ms:zsm ne:npi no:nob oj:ojb om:gaz or:ory ps:pbt qu:quy sh:hrv sq:als sw:swh syr:syc tl:fil
uz:uzn yi:ydd za:zyb zh:cmn
"""
MEANT = dict(pair.split(":") for pair in _MEANT.split())


def figures(settings: dict[str, Any]) -> dict[str, Any]:
    """A language's settings, under the names of the filters' keys."""
    return {
        "min_score": settings["language_score"],
        "max_repeated_lines": settings["dup_line_frac"] or 1,  # 0 turns the rule off
        **{f"max_top_{length}_gram": share for length, share in settings["top_n_grams"]},
        **{f"max_repeated_{length}_grams": share for length, share in settings["dup_n_grams"]},
        "min_word_length": settings["min_avg_word_length"],
        "max_word_length": settings["max_avg_word_length"],
        "min_alphabetic_words": settings["max_non_alpha_words_ratio"],
        "min_punctuated_lines": max(settings["line_punct_thr"], 0),
        "max_lines_per_word": settings["new_line_ratio"],
        "stop_words": settings["stopwords"],
    }


def table(thresholds: Path, iso_639_3: Path) -> str:
    """The file's text, with a line for each language."""
    with lzma.open(thresholds) as file:
        rows = {settings["language"]: figures(settings) for settings in map(json.loads, file)}
    known = {name.partition("_")[0] for name in rows}
    iso = {
        each["alpha_2"]: each["alpha_3"] for each in json.loads(iso_639_3.read_bytes())["639-3"] if "alpha_2" in each
    }
    codes = iso | MEANT | {iso[code]: meant for code, meant in MEANT.items() if code in iso}
    codes = {code: meant for code, meant in sorted(codes.items()) if meant in known and code not in known}
    head = {"credit": CREDIT, "codes": codes, "keys": list(next(iter(rows.values())))}
    lines = [f"{_json(key)}:{_json(value)}," for key, value in head.items()]
    languages = ",\n".join(f"{_json(name)}:{_json(list(rows[name].values()))}" for name in sorted(rows))
    return "\n".join(["{", *lines, '"languages":{', languages, "}}\n"])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


if __name__ == "__main__":
    path = Path(__file__).parent.parent / "veritok" / "_curation" / "filters" / "thresholds.json"
    path.write_text(table(*map(Path, sys.argv[1:])), encoding="utf-8")
