import email.utils
import encodings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inbound.mime import headers
from inbound.mime.screening import Unreadable, screen


def mail(field):
    return screen(f"{field}\r\n\r\n".encode())


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("Al@Acme.example", ""),
        ("<al@acme.example>", ""),
        ("J. Doe <al@acme.example>", "J. Doe"),
        ('"Doe, J. \\"Al\\"" <al@acme.example>', 'Doe, J. "Al"'),
        ("al@acme.example (Al)", "Al"),
        ("al@acme.example <al@acme.example>", ""),
        ('"bob@acme.example" <al@acme.example>', "bob@acme.example"),
        ("=?ISO-2022-JP?B?GyRCRURDZhsoQg==?=\r\n <al@acme.example>", "田中"),
        ("Nguyễn An (Sales) <al@acme.example>", "Nguyễn An (Sales)"),
    ],
)
def test_a_plain_from(value, name):
    found = mail(f"From: {value}")
    assert (headers.sole_sender(found), headers.display_name(found)) == ("al@acme.example", name)


@pytest.mark.parametrize(
    "value",
    [
        *(
            "",
            "al",
            "al@acme.example, bob@acme.example",
            "al@acme.example <bob@acme.example>",
            "Team: al@acme.example;",
        ),
        *("<al@acme.example> <bob@acme.example>", "<bob@acme.example> al@acme.example", "Doe, Al <al@acme.example>"),
        *("=?utf-8?q?al?=@acme.example", '"al"@acme.example', "al(x)@acme.example", "<@relay.example:al@acme.example>"),
        *('"Al <al@acme.example>', "al@acme.example@other.example", "\u212aim@acme.example", "al@acme.example."),
    ],
)
def test_a_from_that_could_be_read_in_two_ways_names_nobody(value):
    assert headers.sole_sender(mail(f"From: {value}")) is None


@given(
    st.lists(
        st.sampled_from(["al@a.example", "bo@b.example", "<al@a.example>", "<bo@b.example>", *' x"\\(),:;<>[]@.']),
        max_size=7,
    )
)
def test_the_standard_library_never_finds_another_sender(pieces):
    if sender := headers.sole_sender(mail(f"From: {''.join(pieces)}")):
        assert {address for _, address in email.utils.getaddresses(["".join(pieces)]) if "@" in address} <= {sender}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Re: =?utf-8?Q?Duy=E1=BB?= =?UTF-8?B?h3Q?= now", "Re: Duyệt now"),
        ("=?utf-8?q?=5BSO-AB?=\r\n =?utf-8?q?CD=5D?=", "[SO-ABCD]"),
        ("=?klingon?q?a?= =?utf-8?b?A?= b", "=?klingon?q?a?==?utf-8?b?A?= b"),
        ("=?utf-8?q?a=0D=0Ab?=", "a b"),
        ("承認", "承認"),
    ],
)
def test_subjects(value, text):
    assert headers.subject(mail(f"Subject: {value}")) == text


def test_made_up_charsets_leave_nothing_in_memory():
    headers.subject(mail("Subject: =?made-up?q?a?="))
    assert "made_up" not in encodings._cache


def test_an_address_inside_a_name_or_comment_is_no_recipient():
    found = mail('To: "us@a.example, x" <Bo@b.example>, Team: chi@b.example (us@a.example), dan@b.example;')
    assert headers.addresses(found, "to", "cc") == ["bo@b.example", "chi@b.example", "dan@b.example"]


@pytest.mark.parametrize(
    "header",
    [
        "From: a\r\nFROM : b",
        "Subject: a\r\nSubject: b",
        "X: a\rFrom: b",
        "X: \0",
        "no field",
        "X: y\r\n" * 1001,
        "X: " + "y" * 2**18,
    ],
    ids=range(7),
)
def test_screening_refuses(header):
    with pytest.raises(Unreadable):
        mail(header)
