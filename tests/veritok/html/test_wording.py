"""The text says what the page says."""

import html

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.veritok.html.pages import in_an_article, text_of

TEX = '<annotation encoding="application/x-tex">x_1 * y_2</annotation>'
MATHML = f"<math><semantics><mrow><mi>x</mi><mi>y</mi></mrow>{TEX}</semantics></math>"
SCRIPT = '<script type="math/tex">a^2+b^2</script>'

SAID = {
    "这种蘑菇<b>不</b>可以吃": "这种蘑菇不可以吃",
    "한<i>글</i> <a href=/x>ก</a>ข <span>€</span>5": "한글 กข €5",
    "un<b>believ</b>able, <i>isn't</i> <i>it</i>?": "unbelievable, isn't it?",
    "这种蘑菇\n    不可以吃。\n真的 and\n    so on": "这种蘑菇不可以吃。真的 and so on",
    "Donau&shy;dampf<wbr>schiff 10&nbsp;km &lt;b&gt; &amp;amp;": "Donaudampfschiff 10 km <b> &amp;",
    "one<br>two": "one\ntwo",
    "one<br> <br>two": "one\n\ntwo",
    "<ruby><rb>山</rb><rt>やま</rt></ruby>": "山",
    "<ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp>字<rtc><rt>ji</rtc></ruby>です": "漢字です",
    "10<sup>6</sup> litres": "10⁶ litres",
    "10<sup>-3 </sup>g of H<sub>2</sub>O": "10⁻³ g of H₂O",
    "e<sup>x<sup>2</sup></sup> and k<sub><i>max</i></sub>": "e^{x²} and k_{max}",
    '2<span style="font-size:8pt; vertical-align: super">10</span> bytes': "2¹⁰ bytes",
    "the 21<sup>st</sup>, 2<sup>e</sup>, Brand<sup>®</sup>": "the 21st, 2^{e}, Brand®",
    'in 1990<sup><a href="#n">2</a></sup> and 1991<sup><a href="#n">[3]</a></sup>': "in 1990² and 1991[3]",
    "It is <del>not </del>safe, at <s>20</s><ins>10</ins>": "It is ~~not~~ safe, at ~~20~~10",
    "He said <q>no</q>.": 'He said "no".',
    "Press <button>Save</button> when all the fields are filled.": "Press Save when all the fields are filled.",
    'Good <img class="emoji" alt="🙂"> <img alt="A dog">day': "Good 🙂 day",
    'a<span hidden>b</span><span style="DISPLAY: none">c</span>e': "ae",
    'a<span style="color:red;\n\tdisplay:none !important">b</span>c': "ac",
    '<span>3</span><span class="sr-only">/</span><span>4</span> cup': "3/4 cup",
    'It is <span class="sr-only">$19.99</span><span aria-hidden="true">$19<b>99</b></span>.': "It is $19.99.",
    'It is only <a href=x><span aria-hidden="true">$5</span><span class="sr-only">five</span></a>': "It is only $5",
    'See all of <a href="/x">the map<span class="sr-only">(opens a tab)</span></a> first': "See all of the map first",
    '10<span class="sup">6</span> cows<a class="footnote-ref" href="#n"><sup>2</sup></a>': "10⁶ cows²",
    'A <span class="sub">title</span> in <span class="ln">verse</span>': "A title in verse",
    'the <span class="tooltip">dose<span class="tooltiptext">amount</span></span> is low': "the dose is low",
    '<span style="display:inline-flex"><span>10</span><span>20</span></span>': "10 20",
    "<x-card>One.</x-card><x-card>Two.</x-card>": "One. Two.",
    '<span style="white-space:pre-line">one\ntwo</span>': "one\ntwo",
    '<img class="dropcap" alt="L">et <img src="f.png" alt="x^2+1"> be': "Let $x^2+1$ be",
    "<m:math><m:mfrac><m:mn>3</m:mn><m:mn>4</m:mn></m:mfrac></m:math>": r"$\frac{3}{4}$",
    "a<script>b</script><style>c</style><!-- d --><noscript><img></noscript><svg><title>e</title></svg>f": "af",
    f"So {SCRIPT} holds.": "So $a^2+b^2$ holds.",
    '<script type="math/tex; mode=display">% <![CDATA[\na < b %]]></script>': "$a < b$",
    '<script type="math/mml"><math><msqrt><mi>x</mi></msqrt></math></script>': r"$\sqrt{x}$",
    f'<span class="MathJax_Preview">a2</span><span class="MathJax">a2{MATHML}</span>{SCRIPT}': "$a^2+b^2$",
    f'<span class="katex"><span>{MATHML}</span><span aria-hidden="true">x1*y2</span></span>': "$x_1 * y_2$",
    f"<mjx-container><mjx-math>xy</mjx-math><mjx-assistive-mml>{MATHML}</mjx-assistive-mml></mjx-container>": (
        "$x_1 * y_2$"
    ),
    f'<span class="mwe-math-element"><span style="display:none">{MATHML}</span><img class="math" alt="x"></span>': (
        "$x_1 * y_2$"
    ),
    r'<math alttext="{\displaystyle \pi r^2}"><mi>π</mi></math>': r"$\pi r^2$",
    r'<img class="latex" alt="$e^x$"> and <img src="/latex.php?latex=y" alt="\sqrt y">': r"$e^x$ and $\sqrt y$",
    '<span class="katex">x+y</span>': "x+y",
}


@pytest.mark.parametrize("markup", SAID)
def test_a_paragraph_says_what_a_reader_sees(markup):
    assert in_an_article(f"<p>{markup}</p>") == text_of(f"<p>{markup}</p>") == SAID[markup]


def test_a_box_that_is_set_in_the_line_stays_in_its_sentence():
    markup = '<div>Never eat <div class="tooltip" style="display:inline-block"><a href="/a">this</a></div> raw.</div>'
    assert in_an_article(markup) == "Never eat this raw."


@pytest.mark.parametrize("tex", [r"$\{x\}$", "$a*b*c$", r"$$a \\ b$$", r"\(x_i * y_i * \{z\}\)", r"\[a \\[2pt] b\]"])
def test_markdown_leaves_the_tex_in_a_text_alone(tex):
    assert in_an_article(f"<p>Let {tex} be *so* for $5 or $6.</p>", True) == rf"Let {tex} be \*so\* for $5 or $6."


def test_a_french_page_has_french_ordinals():
    assert text_of('<html lang="fr-CA"><p>le XIX<sup>e</sup> siècle') == "le XIXe siècle"


def mi(letters):
    return "".join(f"<mi>{letter}</mi>" for letter in letters)


@pytest.mark.parametrize(
    ("mathml", "tex"),
    [
        ("<mfrac><mn>3</mn><mn>4</mn></mfrac>", r"\frac{3}{4}"),
        (f'<mfrac linethickness="0">{mi("nk")}</mfrac>', r"{n \atop k}"),
        (f"<msup><mrow>{mi('ab')}</mrow><mn>2</mn></msup><mo>+</mo><msub>{mi('xi')}</msub>", "{ab}^{2}+x_{i}"),
        (f"<munderover><mo>∑</mo>{mi('in')}</munderover>", "∑_{i}^{n}"),
        (f"<msqrt>{mi('ab')}</msqrt><mroot>{mi('xn')}</mroot>", r"\sqrt{ab}\sqrt[n]{x}"),
        (f'<menclose notation="radical">{mi("x")}</menclose>', r"\sqrt{x}"),
        (f"<mover>{mi('v')}<mo>→</mo></mover>", r"\vec{v}"),
        (f"<mi>sin</mi><mo>&#x2061;</mo><mfenced>{mi('xy')}</mfenced>", r"\mathrm{sin}(x,y)"),
        ('<mi mathvariant="double-struck">R</mi><mtext> if </mtext><mo>{</mo>', r"\mathbb{R}\text{ if }\{"),
        ("<mn>2</mn><mo>&#x2062;</mo><mn>3</mn><mphantom><mn>4</mn></mphantom>", "2 3"),
        (
            "<mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr><mtr><mtd><mn>3</mn></mtd></mtr></mtable>",
            r"\begin{matrix}1 & 2 \\ 3\end{matrix}",
        ),
        ("<mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts>", "{}_{6}^{14}{C}"),
        (f'<semantics>{mi("x")}<annotation encoding="text/plain">ex</annotation></semantics>', "x"),
    ],
)
def test_mathml_without_its_source_becomes_tex(mathml, tex):
    assert in_an_article(f"<p><math>{mathml}</math></p>", markdown=True) == f"${tex}$"


INVISIBLE = "\xad\u200b\u200e\u200f\u2060\ufeff"
words = st.text(
    st.characters(exclude_categories=["Cs", "Cc", "Z"], exclude_characters=INVISIBLE + "\ufffd")
    | st.sampled_from("不山a1*_`<&[]()#|\\"),
    min_size=1,
    max_size=4,
)
tags = st.sampled_from(["b", "i", "em", "span", "code", "u", "mark", "font", 'span class="related"'])
pieces = st.recursive(
    (words | st.just(" ")).map(lambda text: (html.escape(text), text)),
    lambda inner: st.builds(
        lambda tag, parts: (f"<{tag}>{''.join(p[0] for p in parts)}</{tag.split()[0]}>", "".join(p[1] for p in parts)),
        tags,
        st.lists(inner, max_size=4),
    ),
)
blocks = st.sampled_from(
    ["<p>{}</p>", "<div>{}</div>", "<h2>{}</h2>", "<ul><li>{}</ul>", "<blockquote>{}</blockquote>"]
)


@settings(max_examples=300)
@given(blocks, words, st.lists(pieces, max_size=8))
def test_no_character_of_a_kept_paragraph_is_lost_or_added(block, start, parts):
    markup = block.format(html.escape(start) + "".join(part[0] for part in parts))
    shown = " ".join((start + "".join(part[1] for part in parts)).split())
    assert in_an_article(markup) == shown
    if "\\(" in shown or "\\[" in shown or shown.count("$") > 1:  # it may be TeX, which is no Markdown
        return
    tokens = MarkdownIt().parse(in_an_article(markup, markdown=True))
    assert "".join(child.content for token in tokens for child in token.children or ()) == shown
