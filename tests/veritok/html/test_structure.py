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
    "<ol><li>a</ol><ol><li>b</ol>": ("a\nb", "1. a\n\n1. b"),
    '<ol reversed><li>a<li>b</ol><ol type="a"><li value="3">c</ol>': ("a\nb\nc", "2. a\n\n1. b\n\nc. c"),
    "<blockquote><p>Yes.<footer>The mayor</footer></blockquote>": ("Yes.\n\nThe mayor", "> Yes.\n>\n> The mayor"),
    '<pre><span class="ln">1</span>10 + x\n<span class="ln">2</span>  y</pre>': (
        "10 + x\n  y",
        "```\n10 + x\n  y\n```",
    ),
    '<div style="white-space:pre">if a:\n  b()</div>': ("if a:\n  b()", "```\nif a:\n  b()\n```"),
    '<table><tr><th>Land<th class="comment">Note<tr><td rowspan="2">Peru<td>dry<tr><td><img alt="No"></table>': (
        "Land\tNote\nPeru\tdry\nPeru\tNo",
        "| Land | Note |\n| --- | --- |\n| Peru | dry |\n| Peru | No |",
    ),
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
        "Depths\n\nYear\tLow\tHigh\n1990\t\t5|6\nnone\t\t7",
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
