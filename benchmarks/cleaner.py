"""Measure the cleaners: their speed on a dump, and that the time of wikitext is linear on hostile pages.

    python benchmarks/cleaner.py speed DUMP.xml.bz2 [--language en] [--compare]
    python benchmarks/cleaner.py html DUMP.tar.gz… [--language en]
    python benchmarks/cleaner.py scaling [--markup markdown]

Times are CPU seconds on one core, the best of several runs. `--compare` needs `pip install mwparserfromhell`.
"""

import argparse
import bz2
import json
import sys
import tarfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from veritok._wikitext import Cleaner
from veritok._wikitext.rendered import HtmlCleaner
from veritok._wikitext.writer import Markup
from veritok.configs.editions import NEWEST

Page = tuple[str, str]
Clean = Callable[[str, str], str]
MARKUPS: tuple[Markup, ...] = ("plain", "markdown")

SMALL, LARGE = 250_000, 2_000_000
# Linear time gives a ratio of 8 and quadratic time 64. The slack is for caches and the garbage collector.
MAX_RATIO = 20
# Below this many seconds, a ratio measures the clock.
MIN_SECONDS = 0.05

# Each page is its first text repeated, then its second text repeated as often.
HOSTILE_PAGES = [
    *((opener, "") for opener in ("{{", "}}", "[[", "]]", "<ref>", "<ref ", "<!--", "<nowiki>", "'''", "''a'''")),
    *((opener, "") for opener in ("\n{|", "\n|", "\n*", "=", "\n=a=", "[http://a b", "<sup>", "<poem>", "-{", "&#")),
    ("{{", "}}"),
    ("{{nowrap|", "}}"),
    ("{{nowrap|a}}", ""),
    ("{{{", "}}}"),
    ("{{#if:a|", "}}"),
    ("[[", "]]"),
    ("[[File:a|", "]]"),
    ("\n{|", "\n|}"),
    ("<table>", "</table>"),
    ("<sup>", "</sup>"),
    ("-{", "}-"),
    ("({{a}}", ")"),
    ("{{a}}, ", ""),
    ("( {{age}}", ""),
    ("<math>a</math>", ""),
    ("a <ref/>", "<ref/>"),
    ("[[a [", ""),
    *(
        (opener, "")
        for opener in ("a {{x}} b. ", "{{x}} ", "a. ", "*a", "_a ", "`", "<li>", "<ul><li>a", "<blockquote>a")
    ),
    *((opener, "") for opener in ("&lt;a ", "\n==See also==", "\n a", "{{infobox|a=b}}", "\n{|\n|a||b\n|}")),
    ("{{infobox|a=", "}}"),
    ("\n{|\n!a!!b\n|-\n|c||", "\n|}"),
]
# The same, inside one table.
HOSTILE_TABLES = [
    *((cells, "") for cells in ("||a", "\n|-\n|a||b", "\n|-\n!a!!b", "\n|-\n!a!!b\n|-\n|c||d", "\n{{x}}", " style=a")),
    *((cells, "") for cells in ("\n|-\n|rowspan=9999|a||b", "||colspan=999|a", "\n|-\n|{{x}}||a", "||[[a", "\n*a")),
    ("||a", "\n|-\n|b"),
    ("||rowspan=9999|", "\n|-\n|b"),
    ("\n!a", "\n|-\n!b!!c\n|-\n|d||e"),
]


def best_time(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def read_dump(path: Path) -> tuple[dict[int, str], list[Page]]:
    """The namespaces, and the title and wikitext of each article."""
    namespaces, articles = {}, []
    with bz2.open(path) as file:
        for _, element in ElementTree.iterparse(file):
            tag = element.tag.rpartition("}")[2]
            if tag == "namespace":
                namespaces[int(element.attrib["key"])] = element.text or ""
            elif tag == "page":
                if element.findtext("{*}ns") == "0" and element.find("{*}redirect") is None:
                    articles.append((element.findtext("{*}title", ""), element.findtext("{*}revision/{*}text", "")))
                element.clear()
    return namespaces, articles


def times_on(pages: Sequence[Page], cleaners: Mapping[str, Clean]) -> dict[str, float]:
    """Each cleaner's time. They take each page in turn, so that a busy machine slows them alike."""
    times = dict.fromkeys(cleaners, 0.0)
    for title, text in pages:
        for name, clean in cleaners.items():
            times[name] += best_time(partial(clean, text, title), runs=3)
    return times


def report(pages: Sequence[Page], kind: str, cleaners: Mapping[str, Clean]) -> None:
    megabytes = sum(len(text.encode()) for _, text in pages) / 1e6
    print(f"{len(pages):,} articles, {megabytes:.1f} MB of {kind}")
    times = times_on(pages, cleaners)
    for name, seconds in times.items():
        print(f"{name:17} {megabytes / seconds:5.1f} MB/s {seconds / times['plain']:6.2f} times the time of plain")


def speed(path: Path, language: str, compare: bool) -> None:
    namespaces, articles = read_dump(path)
    cleaners: dict[str, Clean] = {
        markup: Cleaner(language, namespaces, {}, NEWEST, markup=markup).clean for markup in MARKUPS
    }
    if compare:
        import mwparserfromhell

        cleaners["mwparserfromhell"] = lambda text, _: mwparserfromhell.parse(text).strip_code()
    report(articles, "wikitext", cleaners)


def html(paths: Sequence[Path], language: str) -> None:
    pages = []
    for path in paths:
        with tarfile.open(path) as archive:
            records = [json.loads(line) for member in archive for line in archive.extractfile(member) or ()]
        pages += [(record["name"], record["article_body"]["html"]) for record in records]
    report(pages, "HTML", {markup: HtmlCleaner(language, NEWEST, markup=markup).clean for markup in MARKUPS})


def scaling(markup: Markup) -> bool:
    """Print how the time grows with the size of each hostile page, and tell whether it is linear for all."""
    cleaner = Cleaner("zh", {}, {}, NEWEST, markup=markup, holes="drop")  # Chinese runs every pass.
    print(f"{'page':40} {SMALL / 1e6:>5} MB {LARGE / 1e6:>5} MB  ratio")
    is_linear = True
    for opener, closer in HOSTILE_PAGES + HOSTILE_TABLES:
        frame = "{|\n|%s\n|}" if (opener, closer) in HOSTILE_TABLES else "%s"
        counts = (size // len(opener + closer) for size in (SMALL, LARGE))
        pages = (frame % (opener * n + closer * n) for n in counts)
        small, large = (best_time(partial(cleaner.clean, page, ""), runs=2) for page in pages)
        ratio = large / max(small, 1e-6)
        is_linear &= ratio <= MAX_RATIO or large < MIN_SECONDS
        print(f"{opener + '…' + closer!r:40} {small:6.3f} s {large:6.3f} s {ratio:6.1f}")
    return is_linear


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    on_dump = commands.add_parser("speed")
    on_dump.add_argument("dump", type=Path)
    on_dump.add_argument("--language", default="en")
    on_dump.add_argument("--compare", action="store_true")
    on_html = commands.add_parser("html")
    on_html.add_argument("dumps", type=Path, nargs="+")
    on_html.add_argument("--language", default="en")
    commands.add_parser("scaling").add_argument("--markup", choices=MARKUPS, default="plain")
    arguments = parser.parse_args()
    if arguments.command == "speed":
        speed(arguments.dump, arguments.language, arguments.compare)
    elif arguments.command == "html":
        html(arguments.dumps, arguments.language)
    elif not scaling(arguments.markup):
        sys.exit(f"The time of some page grew more than {MAX_RATIO} times.")


if __name__ == "__main__":
    main()
