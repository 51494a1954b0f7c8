"""Fit the weights that choose a web page's main text, and write veritok/_html/weights.json.

    python -m tools.fit_pages PAGES_FOLDER LABELS.jsonl [--check]

Each label has a page's `file` and `url`, passages that its main text `has`, and passages that it `lacks`. A fifth of
the sites is held back: nothing is fitted to it, and only `--check` scores it. The rest is scored in five folds.
New weights change the text of web pages, so they belong to an edition that is still open.
"""

import argparse
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from veritok._html.content import WEIGHTS_FILE, Steps, choose
from veritok._html.features import measure
from veritok._html.layout import Layout, lay_out
from veritok._html.page import parse
from veritok._html.writing import write
from veritok._markup.characters import BREAK

FOLDS = 5
MAX_STEPS = 12
RIDGE = 1.5
UNIT = 100
"""A weight of this much multiplies the odds by e."""
GUESSED = 1.5
"""What all of a page's guessed paragraphs of one kind count for together, where a labelled one counts for 1."""


@dataclass
class Page:
    has: list[str]
    lacks: list[str]
    layout: Layout
    is_held_back: bool
    fold: int
    features: Mapping[str, np.ndarray]
    wanted: np.ndarray
    unwanted: np.ndarray
    """For each paragraph, how much it counts as an example of main text, and of the rest."""


def folded(text: str) -> str:
    return " ".join(text.split())


def read(folder: Path, label: dict) -> Page:
    layout = lay_out(parse((folder / label["file"]).read_bytes()))
    features = measure(layout).features if layout.paragraphs else {}
    site = hashlib.sha256((urlsplit(label["url"]).netloc or label["url"]).encode()).digest()
    has, lacks = (list(map(folded, label[key])) for key in ("has", "lacks"))
    examples = weigh(layout, features, has, lacks)
    return Page(has, lacks, layout, site[0] % 5 == 0, site[1] % FOLDS, features, *examples)


def weigh(layout: Layout, features: Mapping[str, np.ndarray], has: list[str], lacks: list[str]) -> list[np.ndarray]:
    """Few paragraphs have a label. Those between wanted ones are guessed to be wanted, and far or linked ones not."""
    texts = [folded(each.text.replace(BREAK, b" ").decode(errors="ignore")) for each in layout.paragraphs]
    wanted, unwanted, place = np.zeros(len(texts)), np.zeros(len(texts)), np.arange(len(texts))
    good, bad = ([[n for n, text in enumerate(texts) if passage in text] for passage in some] for some in (has, lacks))
    for found in filter(None, good):
        wanted[found] += 1 / len(found)
    for found in filter(None, bad):
        unwanted[found] += len(found) ** -0.5
    good, bad = ([found[0] for found in some if len(found) == 1] for some in (good, bad))
    if not good:
        return [wanted, unwanted]
    first, last = min(good), max(good)
    boxes = [layout.boxes[paragraph.box] for paragraph in layout.paragraphs]
    is_sibling = np.array([any(box.parent is boxes[n].parent for n in good) for box in boxes])
    is_entry = np.array([box.tag in ("li", "td", "th", "pre") for box in boxes])
    is_open, is_link = wanted + unwanted == 0, features["linked"] > 90
    between = is_open & (first < place) & (place < last) & (is_sibling | is_entry) & ~is_link
    wanted[between] = min(GUESSED / max(between.sum(), 1), 0.5)
    start = min(max((n for n in bad if n < first), default=0), first - 8)
    stop = min((n for n in bad if n > last), default=len(texts))
    is_far = (place < start) | (place > stop) | is_link & ((place < first - 2) | (place > last + 2))
    shares = (is_open & is_far & ~is_sibling) * np.minimum(features["bytes"], 400) ** 0.5 * np.where(is_link, 0.3, 1)
    return [wanted, unwanted + np.minimum(GUESSED * shares / max(shares.sum(), 1), 0.5)]


def fit(pages: Sequence[Page]) -> dict[str, Steps]:
    """Logistic regression, with a step at each of a feature's quantiles."""
    pages = [page for page in pages if page.features]
    wanted = np.concatenate([page.wanted for page in pages])
    counts = wanted + np.concatenate([page.unwanted for page in pages])
    used = counts > 0
    wanted, counts = wanted[used], counts[used]
    values = {name: np.concatenate([page.features[name] for page in pages])[used] * 1 for name in pages[0].features}
    levels = np.linspace(0, 1, MAX_STEPS, endpoint=False)
    quantiles = {name: np.quantile(own, levels, weights=counts, method="inverted_cdf") for name, own in values.items()}
    thresholds = {name: np.unique(np.minimum(own, values[name].max() - 1)) for name, own in quantiles.items()}
    design = np.hstack([*(own[:, None] > thresholds[name] for name, own in values.items()), np.ones((len(counts), 1))])
    # The more steps a feature has, the smaller each is expected to be.
    stiffness = [RIDGE * len(own) ** 0.5 for own in thresholds.values() for _ in own]
    ridge, rises = np.diag([*stiffness, 0]), np.zeros(design.shape[1])
    for _ in range(8):
        chance = 1 / (1 + np.exp(-design @ rises))
        curvature = (design.T * (counts * chance * (1 - chance))) @ design + ridge
        rises += np.linalg.solve(curvature, design.T @ (wanted - counts * chance) - ridge @ rises)
    *by_feature, bias = np.split(UNIT * rises, np.cumsum([len(own) for own in thresholds.values()]))
    weights = {
        name: Steps(thresholds[name], np.concatenate(([0], own.cumsum())).round().astype(int))
        for name, own in zip(thresholds, by_feature, strict=True)
    }
    weights["bytes"].weights[:] += round(bias[0])
    return weights


def score(pages: Sequence[Page], weights: Sequence[Mapping[str, Steps]]) -> str:
    """`weights` has those for each fold."""
    found = missed = kept = lost = 0
    for page in pages:
        text = folded(write(page.layout, choose(page.layout, weights[page.fold]), is_markdown=False))
        hits = sum(passage in text for passage in page.has)
        found, missed, lost = found + hits, missed + len(page.has) - hits, lost + (not hits)
        kept += sum(passage in text for passage in page.lacks)
    return (
        f"{len(pages)} pages: precision {found / (found + kept):.3f}, recall {found / (found + missed):.3f}, "
        f"F1 {2 * found / (2 * found + kept + missed):.3f}, {lost} lost"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--check", action="store_true", help="also score the sites that are held back")
    args = parser.parse_args()
    pages = [read(args.pages, json.loads(line)) for line in args.labels.read_bytes().splitlines()]
    known = [page for page in pages if not page.is_held_back]
    print("in folds,", score(known, [fit([page for page in known if page.fold != fold]) for fold in range(FOLDS)]))
    weights = fit(known)
    lines = (f' "{name}": {json.dumps([part.tolist() for part in steps])}' for name, steps in weights.items())
    WEIGHTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    if args.check:
        print("held back,", score([page for page in pages if page.is_held_back], [weights] * FOLDS))


if __name__ == "__main__":
    main()
