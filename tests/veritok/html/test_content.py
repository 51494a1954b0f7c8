"""Which of a page's paragraphs are kept."""

import json
import tarfile

import pytest

from tests.veritok.html.pages import FIRST, FOOTER, LAST, MENU, OTHER, in_an_article, text_of
from veritok._html import read_page
from veritok._html.content import WEIGHTS_FILE

ARTICLE = f"<h1>The river</h1><p>{FIRST}</p><p>{LAST}</p>"
TEXT = f"The river\n\n{FIRST}\n\n{LAST}"
NOTICE = "<p>We use cookies to improve your visit. If you go on, you accept our policy on them.</p>"
LINKS = "<ul>" + "".join(f'<li><a href="/{n}">Ten more things about rivers, part {n}</a>' for n in range(5)) + "</ul>"


@pytest.mark.parametrize(
    "around",
    [
        f'<div class="cookie-notice">{NOTICE}</div>',
        f"<div>{NOTICE}</div>",
        f'<div class="related"><h2>Read on</h2>{LINKS}</div>',
        f"<div><h2>Read on</h2>{LINKS}</div>",
        f'<div id="comments"><h2>Comments</h2><div class="comment"><p>{OTHER}</p></div></div>',
        f'<div style="display:none"><p>{OTHER}</p><p>{OTHER[::-1]}</p></div>',
    ],
)
def test_what_stands_around_an_article_is_left_out(around):
    body = "".join(f"<p>{text} It was so in {year}.</p>" for year in range(1990, 1993) for text in (FIRST, LAST))
    alone = text_of(f"<article>{ARTICLE}{body}</article>")
    assert text_of(f"{MENU}<article>{ARTICLE}{body}</article>{around}{FOOTER}") == alone
    assert alone.startswith(TEXT)


@pytest.mark.parametrize(
    "frame",
    [
        "<aside>{}</aside>",
        "<aside><article>{}</article></aside>",
        '<div class="sidebar featured related">{}</div>',
        '<article class="post tag-cookies category-social has-comments">{}</article>',
        "<form>{}</form>",
        '<div aria-hidden="true">{}</div><div class="sr-only">Loaded</div>',
        "<nav><a href=/>Home</a><div>{}",
        "<noscript>{}</noscript>",
        '<div style="display:none">{}</div>',
        "<table><tr><td><a href=/>Home</a><td>{}</table>",
    ],
)
def test_an_article_is_found_whatever_holds_it(frame):
    assert text_of(f"{MENU}<div>{NOTICE}</div>{frame.format(ARTICLE)}") == TEXT


@pytest.mark.parametrize(
    "section",
    [
        '<section id="related-work"><h2>Related work</h2>{}</section>',
        '<section id="related-work"><h2>Earlier studies</h2>{}</section>',
        '<section id="comments"><h2>2.1 Comments</h2>{}</section>',
        '<div class="section" id="cookies"><h2>Cookies</h2>{}</div>',
        '<div class="featured social-history"><h2>People</h2>{}</div>',
        '<aside class="admonition warning"><h2>Take care</h2>{}</aside>',
    ],
)
def test_a_section_of_prose_is_kept_whatever_it_is_called(section):
    text = text_of(f"{MENU}<main>{ARTICLE}{section.format(f'<p>{OTHER}</p>')}</main>{FOOTER}")
    assert text == f"{TEXT}\n\n{section.split('<h2>')[1].split('<')[0]}\n\n{OTHER}"


@pytest.mark.parametrize(
    "folded",
    [
        "<h3>Is it safe?</h3><div hidden><p>No.</p></div>",
        '<h3><button>Is it safe?</button></h3><div style="display:none">No.</div>',
        "<div><button>Is it safe?</button><div><p>No.</p></div></div>",
        '<div role="tabpanel"><p>Is it safe?</div><div role="tabpanel" hidden><p>No.</div>',
        "<details><summary>Is it safe?</summary><p>No.</p></details>",
    ],
)
def test_what_a_click_unfolds_is_kept(folded):
    assert in_an_article(folded) == "Is it safe?\n\nNo."


def test_a_recipe_keeps_its_ingredients():
    items = "".join(f'<li><label><input type="checkbox"> {n} eggs</label>' for n in range(2, 8))
    card = f'<div class="recipe-card"><h2>Take</h2><ul>{items}</ul></div>'
    assert text_of(f"{MENU}<main>{ARTICLE}{card}</main>").endswith(
        "Take\n\n" + "\n".join(f"{n} eggs" for n in range(2, 8))
    )


@pytest.mark.parametrize("frame", ["<main>{}</main><div>{}</div>", "<article>{}</article><article>{}</article>"])
def test_text_that_goes_on_outside_the_main_part_is_kept(frame):
    rest = [f"{OTHER} It was so in {year}." for year in range(1990, 1995)]
    assert text_of(frame.format(ARTICLE, "<br><br>".join(rest))) == "\n\n".join([TEXT, *rest])


def test_every_post_of_a_thread_is_kept():
    posts = [FIRST, "Thanks!", LAST, "No, it doesn't.", OTHER, "OK"]
    thread = "".join(f'<div class="comment"><a href="/u">Ann</a><div class="says">{post}</div></div>' for post in posts)
    assert text_of(MENU + thread + FOOTER).replace("Ann\n\n", "") == "\n\n".join(posts)


def test_short_lines_at_the_end_of_a_long_article_are_kept():
    body = "".join(f"<p>{FIRST} It was so in {year}.</p>" for year in range(1900, 1990))
    ending = '<h2>Kit</h2><ul><li>Rope<li>Map</ul><div class="wide"><pre>x = 1</pre></div><p>Good luck</p>'
    assert text_of(f"{MENU}<div>{body}{ending}</div>{FOOTER}").endswith("Kit\n\nRope\nMap\n\nx = 1\n\nGood luck")


def test_a_caption_is_left_out_of_a_long_article():
    body = "".join(f"<p>{FIRST} It was so in {year}.</p>" for year in range(1980, 1990))
    assert "weir at" not in in_an_article(f"{body}<figure><img><figcaption>The weir at dusk</figcaption></figure>")


@pytest.mark.parametrize(
    ("html", "text"), [("Hi", "Hi"), ("<h1>A title</h1>", "A title"), ("", ""), ("<frameset>", ""), (MENU, "")]
)
def test_a_page_with_next_to_nothing(html, text):
    assert text_of(html) == text


def test_the_weights_are_whole_numbers():
    steps = json.loads(WEIGHTS_FILE.read_bytes()).values()
    assert {type(number) for pair in steps for numbers in pair for number in numbers} == {int}


@pytest.mark.slow
def test_real_pages_keep_their_text_and_lose_the_rest(real_data):
    with tarfile.open(real_data / "web/pages.tar.xz") as archive:
        pages = {
            member.name.split("/")[-1]: archive.extractfile(member).read() for member in archive if member.isfile()
        }
    found = missed = kept = lost = 0
    for label in map(json.loads, (real_data / "web/pages-labels.jsonl").read_bytes().splitlines()):
        text = " ".join(read_page(pages[label["file"]]).text.split())
        hits, extras = (sum(" ".join(each.split()) in text for each in label[key]) for key in ("has", "lacks"))
        found, missed, kept, lost = found + hits, missed + len(label["has"]) - hits, kept + extras, lost + (not hits)
    assert 2 * found / (2 * found + kept + missed) >= 0.935
    assert lost <= 5
