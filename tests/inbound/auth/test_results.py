import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inbound.auth.results import Hop, parse_hop, parse_report

SHAPES = {
    "no result": ("mx.example 1; none", "mx.example", []),
    "Gmail": (
        'mx.google.com; dkim=pass header.i=@acme.example header.s=s1 header.b="ab/+cd12"; spf=pass (google.com: domain'
        " of a@acme.example designates 192.0.2.1 as permitted sender) smtp.mailfrom=a@acme.example;"
        " dmarc=pass (p=NONE sp=NONE dis=NONE) header.from=acme.example",
        "mx.google.com",
        ["dkim=pass acme.example", "spf=pass acme.example", "dmarc=pass acme.example"],
    ),
    "older Microsoft 365": (
        "spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=acme.example; signoff.example; dkim=pass (signature was"
        " verified) header.d=acme.example;signoff.example; dmarc=bestguesspass action=none header.from=acme.example;",
        None,
        ["spf=pass acme.example", "dkim=pass acme.example", "dmarc=bestguesspass acme.example"],
    ),
    "newer Microsoft 365": (
        "mx.microsoft.com 1; dkim=none (message not signed) header.d=none;compauth=pass reason=100",
        "mx.microsoft.com",
        ["dkim=none none", "compauth=pass None"],
    ),
    "Yahoo": (
        "atlas1.mail.example; dkim=pass header.i=@acme.example; dmarc=pass(p=REJECT) header.from=acme.example;",
        "atlas1.mail.example",
        ["dkim=pass acme.example", "dmarc=pass acme.example"],
    ),
    "older Yahoo": (
        "mta5.mail.example  from=acme.example; domainkeys=pass (ok); dkim=pass (ok); header.i=@acme.example",
        "mta5.mail.example",
        ["domainkeys=pass None", "dkim=pass None"],
    ),
    "Amazon SES": (
        "amazonses.com; spf=pass (spfCheck: ok) client-ip=192.0.2.1; envelope-from=a@acme.example; helo=m.example;"
        " dkim=pass header.i=@acme.example;",
        "amazonses.com",
        ["spf=pass None", "dkim=pass acme.example"],
    ),
    "OpenDKIM": (
        'mx.example;\tdkim=fail reason="bad; dkim=pass" (2048-bit key; unprotected) header.i= header.d=acme.example',
        "mx.example",
        ["dkim=fail acme.example"],
    ),
    "space and comments wherever the grammar has them": (
        "MX.example (a (nested \\) one)) 1 (b); DKIM (c) / 1 (d) = (e) Pass header (f) . (g) d (h) = (i) ACME.example",
        "mx.example",
        ["dkim=pass acme.example"],
    ),
    "a result inside a quoted address": (
        'mx.example; spf=pass smtp.mailfrom="x; dkim=pass header.d=acme.example"@evil.example',
        "mx.example",
        ["spf=pass evil.example"],
    ),
    "a result inside a comment": ("mx.example; dkim=none (; dkim=pass)", "mx.example", ["dkim=none None"]),
    "a property twice": (
        "mx.example; dkim=pass header.d=evil.example header.d=acme.example",
        "mx.example",
        ["dkim=unclear None"],
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(name):
    value, server, expected = SHAPES[name]
    report, names = parse_report(value), ("header.d", "header.i", "header.from", "smtp.mailfrom")
    assert report.server == server
    assert [f"{each.method}={each.verdict} {each.domain(*names)}" for each in report.results] == expected


@pytest.mark.parametrize("ending", ["(open", '"open', ")", "(" * 9000, "x" * 20000])
def test_a_field_that_is_not_well_formed_gives_nothing(ending):
    assert parse_report(f"mx.example; dkim=pass header.d=acme.example {ending}") is None


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'();=."\\/@ \té', "dkim", "pass", "header.d", "from", "by", "with"])).map("".join))
def test_no_text_raises_or_becomes_a_result_from_inside_a_quoted_string(text):
    parse_report(text), parse_hop(text)
    quoted = text.replace("\\", "\\\\").replace('"', '\\"')
    [result] = parse_report(f'mx.example; spf=none reason="{quoted}"').results
    assert (result.method, result.properties) == ("spf", {"reason": text})


@pytest.mark.parametrize(
    ("value", "hop"),
    [
        (
            "from a (b [::1]) (using TLS (c)) by MX.example (Postfix) with ESMTPS id 1; date",
            ("mx.example", "postfix", "esmtps"),
        ),
        ("from by (by mx.example) by other.example with LMTP; date", ("other.example", "", "lmtp")),
        ("by 2002:a05::1 with SMTP id x; date", ("2002:a05::1", "", "smtp", False)),
        ("from 1234 named unknown by gmailapi.google.com with HTTPREST; date", ()),
        ("from a (b by mx.example; date", ()),
    ],
)
def test_a_received_field_is_read_by_position(value, hop):
    assert parse_hop(value) == Hop(*hop)
