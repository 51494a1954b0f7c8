"""Small pages with what sites put around their text."""

from veritok._html import read_page

FIRST = (
    "The river rises in the hills above the town and runs south for forty miles, past two mills and a weir, "
    "before it meets the sea at the old harbour, where the ferries used to leave."
)
LAST = (
    "Its water is cold all year, and the people who live beside it have learnt to read the weather from its "
    "colour, which turns brown a day before a flood reaches the lower bridge."
)
OTHER = (
    "Earlier studies measured the flow at three places only, and none of them ran for more than a year, so their "
    "averages are of little use to anyone who plans a dam or a new embankment."
)
MENU = '<header><a href="/">Rivers</a><nav><ul><li><a href="/a">Home</a><li><a href="/b">About</a></ul></nav></header>'
FOOTER = '<footer><p>© 2024 Rivers Ltd. All rights reserved.</p><a href="/p">Privacy</a></footer>'


def text_of(html, markdown=False):
    return read_page(html.encode(), is_markdown=markdown).text


def in_an_article(html, markdown=False):
    """What is left of some markup between two paragraphs, on a page with a menu and a footer."""
    text = text_of(f"{MENU}<main><p>{FIRST}</p>{html}<p>{LAST}</p></main>{FOOTER}", markdown)
    assert text.startswith(FIRST)
    assert text.endswith(LAST)
    return text.removeprefix(FIRST).removesuffix(LAST).strip("\n")
