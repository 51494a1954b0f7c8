"""Headings, lists, tables and code, in plain text and in Markdown."""

import pytest

from tests.veritok.html.pages import OTHER, in_an_article

WRITTEN = {
    '<h2><a href="#d">Depth</a><a class="headerlink" href="#d">¶</a></h2>': ("Depth", "## Depth"),
    "<ul><li>one<ul><li>two</ul><li><p>three</p><p>more</p></ul>": (
        "one\ntwo\nthree\nmore",
        "- one\n  - two\n- three\n\n  more",
    ),
    "<ol><li>one<li>two</ol>": ("one\ntwo", "1. one\n2. two"),
    '<ol start="7"><li>one<li>two</ol>': ("one\ntwo", "7. one\n\n8. two"),
    "<blockquote><p>Roses<br>are red</blockquote>": ("Roses\nare red", "> Roses  \n> are red"),
    "<p>1. *Not* a list</p>": ("1. *Not* a list", r"1\. \*Not\* a list"),
    '<pre><code class="language-c"><span class="comment">// x</span>\nif (a &lt; b)\n\n\tgo(  );</code></pre>': (
        "// x\nif (a < b)\n\n\tgo(  );",
        "```c\n// x\nif (a < b)\n\n\tgo(  );\n```",
    ),
    "<pre><div>a</div><div>  b<br>```</div></pre>": ("a\n  b\n```", "````\na\n  b\n```\n````"),
    '<table><tr><td class="linenos"><pre>1\n2</pre><td><div class="highlight-sh"><pre>ls\ncd</pre></div></table>': (
        "ls\ncd",
        "```sh\nls\ncd\n```",
    ),
    (
        '<div class="scroll"><table><caption>Depths</caption><tr><th>Year<th>Low<th>High'
        '<tr><td><a href="/1990">1990</a><td><td>5|6<tr><td colspan="2">none<td>7</table></div>'
    ): (
        "Depths\n\nYear\tLow\tHigh\n1990\t\t5|6\nnone\t7",
        "Depths\n\n| Year | Low | High |\n| --- | --- | --- |\n| 1990 | | 5\\|6 |\n| none | | 7 |",
    ),
    "<table><tr><th>Only<th>headers</table>": ("Only\theaders", "Only headers"),
    f"<table><tr><td><h2>Side</h2><p>{OTHER}<td><p>by side</table>": (
        f"Side\n\n{OTHER}\n\nby side",
        f"## Side\n\n{OTHER}\n\nby side",
    ),
}


@pytest.mark.parametrize("markup", WRITTEN)
def test_structure_is_written_in_both_markups(markup):
    assert (in_an_article(markup), in_an_article(markup, markdown=True)) == WRITTEN[markup]
