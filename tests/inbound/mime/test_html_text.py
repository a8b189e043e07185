import pytest

from inbound.mime.html_text import MAX_NESTING, MAX_TAGS, shown, visible_text
from inbound.mime.screening import Unreadable
from tests.support.hiding import HIDDEN, PERHAPS_HIDDEN


@pytest.mark.parametrize("markup", HIDDEN)
def test_hidden_text_is_left_out(markup):
    found = shown("<p>seen</p>" + markup.replace("TEXT", "secret") + "<p>too</p>")
    assert found.text.split() == found.at_most.split() == ["seen", "too"]


@pytest.mark.parametrize("markup", PERHAPS_HIDDEN)
def test_text_that_only_some_apps_show_is_kept_apart(markup):
    found = shown("<p>seen</p>" + markup.replace("TEXT", "secret"))
    assert (found.text.split(), found.at_most.split()) == (["seen"], ["seen", "secret"])


@pytest.mark.parametrize(
    "markup",
    [
        '<td style="font-size:0"><span style="font-size:14px">seen</span></td>',
        '<td bgcolor="#003366"><a style="color:#fff">seen</a></td>',
        '<div style="background-color:white;color:black;line-height:0;min-height:0;border-width:0">seen</div>',
        "<style>[hidden], img + div, .menu div, a:hover, div::after {display:none}</style><div>seen</div>",
        "<style>@media (prefers-color-scheme: dark) {body {color:#fff}}</style><body>seen</body>",
        "<head><title>no</title><body>seen",
        "<p hidden>no<p>seen",
        "<!--[if !mso]><!-->seen<!--<![endif]-->",
        '<a title="a > b" href=x>seen</a>',
    ],
)
def test_ordinary_styling_hides_nothing(markup):
    assert visible_text(markup) == "seen"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("a\n b<br>c<div>d</div><div><br></div><div>e</div>", "a b\nc\nd\n\ne"),
        ("<p>a</p><p>b</p>", "a\n\nb"),
        ("<p class=MsoNormal>a</p><p class=MsoNormal>&nbsp;</p><p style='margin:0'>b</p>", "a\n\nb"),
        ("<table><tr><td>a</td><td>b</td></tr><tr><td>c</td></tr></table>", "a b\nc"),
        ("a<blockquote>b<blockquote>c</blockquote></blockquote>d", "a\n> b\n> > c\nd"),
        ("<pre>a\nb</pre>", "a\nb"),
        ("1 < 2 &amp; Ap<b>pro</b>ve <al@acme.example>", "1 < 2 & Approve <al@acme.example>"),
        ("&#" + "9" * 5000 + ";", "\ufffd"),
        ('a<b title="never closed>b', "a"),
    ],
)
def test_lines(markup, text):
    assert visible_text(markup) == text


@pytest.mark.parametrize("markup", ["<div>" * (MAX_NESTING + 1), "<br>" * (MAX_TAGS + 1), "<style>" + "a{}" * 2001])
def test_limits(markup):
    with pytest.raises(Unreadable, match="more than"):
        visible_text(markup)
