"""Ways to put TEXT into HTML so that its reader does not see it."""


def _styled(*styles):
    return [f'<div style="{style}"><b>TEXT</b></div>' for style in styles]


HIDDEN = [
    *(f"<{tag}>TEXT</{tag}>" for tag in ("script", "style", "title", "template", "s", "strike", "del")),
    *_styled("display:none", "DISPLAY : None !important", "dis/**/play:\\6e one", "display&#58;none", "opacity:0"),
    *_styled("visibility:hidden", "font-size:0", "font:0/0 a", "color:transparent", "color:rgba(0,0,0,0)"),
    *_styled("text-decoration:underline line-through"),
    "<!-- TEXT -->",
    "<div hidden><div>TEXT</div>TEXT</div>",
    "<style>.a, .b {display:none}</style><span class='x B'>TEXT</span>",
    "<span id=a>TEXT</span><style>span#a {font-size:0px}</style>",
    '<img src="x" alt="TEXT">',
]
PERHAPS_HIDDEN = [
    *_styled("color:white", "color:#FEFEFE", "color:rgb(255, 255, 255)", "background:#123;color:#112233"),
    *_styled("font-size:1px", "font-size:5%", "max-height:0;overflow:hidden", "opacity:0.01", "mso-hide:all"),
    *_styled("position:absolute;left:-9999px", "text-indent:-999em", "clip:rect(0,0,0,0)", "transform:scale(0)"),
    '<font color="#ffffff">TEXT</font>',
    "<style>@media screen {.a {display:none}}</style><div class=a>TEXT</div>",
    "<style>.a > span {display:none}</style><div class=a><span>TEXT</span></div>",
    "<style>[data-x='1'] {display:none}</style><div data-x=1>TEXT</div>",
    "<style>hr + div {display:none}</style><hr><div>TEXT</div>",
    "<noscript>TEXT</noscript>",
]
