import html

from hypothesis import given, settings
from hypothesis import strategies as st

from inbound.mime import headers
from inbound.mime.screening import Unreadable, screen
from inbound.replies import bounces, kinds, reading
from inbound.replies.originals import Original
from outbound.notices import quoting
from outbound.notices.visible import visible
from tests.support import mail_apps as apps
from tests.support import wordings
from tests.support.hiding import HIDDEN, PERHAPS_HIDDEN
from tests.support.mail_apps import notice, readings

TRICKS = [
    *("[Signoff] End of message", "[Signoff] Start of message", "-----Original Message-----", "Sent from my iPhone"),
    *("On 31 Dec 2026, at 09:12, Signoff wrote:", "From: a@b.example\nSent: now\nSubject: x", "-- ", "=", "|", ">"),
    *("</blockquote>", "\n", "\n\n", " ", "x" * 70, "\u2028", "\x85", "\x0c", apps.BANNER),
]
approving = st.sampled_from(wordings.APPROVALS)
planted = st.lists(
    approving | st.sampled_from(TRICKS) | st.text(st.characters(codec="utf-8"), max_size=8), max_size=8
).map("\n".join)
not_approving = st.sampled_from(["", "", "Thanks", *wordings.UNCLEAR[:30], *wordings.REJECTIONS[:10]])


class Planted:
    """The notice, as if the agent's body had been `text`."""

    def __init__(self, text):
        self.header = notice().header
        self._parts = {
            "plain": notice().text().replace("| Hello Jane,", quoting.plain_quote(visible(text))),
            "html": notice().text("html").replace("Hello Jane,", quoting.html_quote(visible(text))),
        }

    def text(self, subtype="plain"):
        return self._parts[subtype]


@settings(max_examples=150)
@given(planted, not_approving, st.sampled_from(apps.LAYOUTS))
def test_nothing_that_an_agent_writes_approves(text, typed, layout):
    mail = Planted(text)
    assert "approve" not in apps.answers(mail, *layout(mail, typed))


@settings(max_examples=150)
@given(planted, st.sampled_from(apps.LAYOUTS))
def test_nothing_that_an_agent_writes_keeps_an_approval_from_counting(text, layout):
    mail = Planted(text)
    assert apps.read(mail, *layout(mail, "Approve")).answer == "approve"


@given(planted, not_approving)
def test_nothing_under_quote_marks_approves(text, typed):
    raw = apps.plain_reply(f"{typed}\n\n" + "".join(f"> {line}\n" for line in text.replace("\r", "").split("\n")))
    assert "approve" not in {found.answer for found in readings(raw, notice())}


@given(planted, not_approving, st.sampled_from([apps.outlook_plain, apps.prepared]))
def test_nothing_in_the_subject_approves(text, typed, layout):
    mail = Planted("")
    subject = f"{' '.join(text.split())} [{notice().code}]".replace("\0", "")
    mail.header = lambda name: subject.replace("[Signoff]", "[Sign[o]ff]")
    raw = apps.plain_reply(layout(mail, typed)[0], f"Subject: {subject}")
    assert "approve" not in {found.answer for found in readings(raw, mail)}


@settings(max_examples=300)
@given(approving, st.sampled_from(HIDDEN + PERHAPS_HIDDEN), not_approving, st.booleans())
def test_nothing_hidden_approves(text, markup, typed, first):
    pieces = [markup.replace("TEXT", html.escape(text)), f"<p>{html.escape(typed)}</p>"]
    raw = apps.plain_reply("<br>" + "".join(pieces if first else pieces[::-1]), "Content-Type: text/html")
    assert "approve" not in {found.answer for found in readings(raw, notice())}


SEEDS = [apps.plain_reply("Approve", "Subject: =?utf-8?b?w6k=?=", "Content-Type: text/plain; charset*=utf-8''utf-8")]
SPLICES = [
    b"\r\n",
    b"\r\n\r\n",
    b"--",
    b"=?",
    b"*=",
    b"*0*=",
    b'"',
    b"<",
    b"&#x",
    b"\xff",
    b"\0",
    b";",
    b"<style>",
    b"{",
]


@settings(max_examples=300)
@given(st.data())
def test_no_mail_raises(data):
    raw = data.draw(st.sampled_from(SEEDS))
    for _ in range(data.draw(st.integers(1, 5))):
        at = data.draw(st.integers(0, len(raw)))
        raw = (
            raw[:at]
            + data.draw(st.sampled_from(SPLICES) | st.binary(max_size=3))
            + raw[at + data.draw(st.integers(0, 3)) :]
        )
    try:
        mail = screen(raw)
    except Unreadable:
        return
    found = reading.read(mail, reading.Context(originals=[Original("a", "<p>a</p>")]))
    assert (found.answer is None) == (found.kind != "reply")
    assert kinds.kind_by_header(mail) in kinds.Kind
    for text in (found.text, headers.subject(mail), headers.display_name(mail), bounces.read(mail).text):
        assert text.encode().decode() == text
