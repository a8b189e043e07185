import dataclasses

from hypothesis import given
from hypothesis import strategies as st

from gateway.rehearsal.phone import Mail
from outbound.targets.composing import compose
from tests.support.mailboxes import order

_AWKWARD = st.sampled_from([" ", "  ", "=", ".", "=?utf-8?q?a?=", "x" * 73, "語" * 24, "'", '"', "%41", ";"])


def texts(characters, longest):
    return st.lists(st.text(characters) | _AWKWARD).map(lambda pieces: "".join(pieces)[:longest])


_LINE = st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"])
_BODY = st.characters(exclude_categories=["Cs"], exclude_characters="\0\r") | st.sampled_from("\n\t ")


@given(
    subject=texts(_LINE, 500).map(str.strip).filter(bool),
    body=texts(_BODY, 5000).filter(str.strip),
    name=texts(_LINE, 200).map(lambda name: f"a{name}z".replace("=?", "")),
)
def test_whatever_can_be_approved_reads_back_the_same_from_short_ascii_lines(subject, body, name):
    raw = compose(order({name: b"\0\r\n."}, subject=subject, body=body))
    mail = Mail([], raw)
    (file,) = mail.message.iter_attachments()
    assert (mail.header("Subject"), mail.text(), file.get_filename(), file.get_content()) == (
        subject,
        body,
        name,
        b"\0\r\n.",
    )
    assert raw.isascii()
    assert all(len(line) <= 998 and not set(line) & set(b"\r\n") for line in raw.split(b"\r\n"))


def test_an_id_from_the_source_mail_stays_an_id():
    bad = "<a@x>\r\nBcc: thief@evil.example"
    assert b"thief" not in compose(order(thread=[bad, "<b@x>"])) + compose(order(thread=[bad]))


def test_an_attached_mail_is_a_file_and_no_part_of_ours():
    sent = order({"old.eml": b"Subject: other\r\n\r\ntext"})
    sent.payload["attachments"][0]["content_type"] = "message/rfc822"
    (file,) = Mail([], compose(sent)).message.iter_attachments()
    assert file.get_content() == b"Subject: other\r\n\r\ntext"


def test_a_name_with_a_comma_is_one_sender():
    mail = Mail([], compose(dataclasses.replace(order(), sender_name='Acme, "Support"')))
    assert [address.display_name for address in mail.message["From"].addresses] == ['Acme, "Support"']
