import asyncio

import pytest

from gateway.admin import domain_records
from gateway.config.mailboxes import Approvals
from inbound.auth.dkim import TemporaryFailure

DOMAIN, DMARC, DKIM = "mail.acme.example", "_dmarc.mail.acme.example", "google._domainkey.mail.acme.example"
SOUND = {
    DOMAIN: ["site-verification=1", "v=spf1 include:_spf.google.com ~all"],
    DMARC: ["v=DMARC1; p=reject"],
    DKIM: ["v=DKIM1; k=rsa; p=MIIB"],
}


def faults(records, smtp="smtps://smtp.gmail.com", selectors=()):
    async def look_up(name):
        if records.get(name, []) is None:
            raise TemporaryFailure("no answer")
        return [text.encode() for text in records.get(name, [])]

    approvals = Approvals.model_validate({"address": f"approvals@{DOMAIN}", "send": {"smtp": smtp}})
    found = asyncio.run(domain_records.diagnose(approvals, look_up, selectors))
    assert len(found) == 3
    assert all(each.mend for each in found if each.status != "ok")
    return {each.check: each.status for each in found if each.status != "ok"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {}),
        ({DOMAIN: ["v=spf10"]}, {"SPF": "warning"}),
        ({DOMAIN: ["v=spf1 -all", "v=spf1 mx -all"]}, {"SPF": "failed"}),
        ({DOMAIN: ["v=spf1 include:_spf.google.com +all"]}, {"SPF": "failed"}),
        ({DOMAIN: [f"v=spf1 include:{DOMAIN} -all"]}, {"SPF": "warning"}),
        ({DOMAIN: ["v=spf1 redirect=acme.example"], "acme.example": SOUND[DOMAIN]}, {}),
        ({DOMAIN: None}, {"SPF": "failed"}),
        ({DKIM: ["v=DKIM1; p="]}, {"DKIM": "failed"}),
        ({DMARC: []}, {"DMARC": "warning"}),
        ({DMARC: ["v=DMARC1; p=none; sp=reject"]}, {"DMARC": "warning"}),
        ({DMARC: [], "_dmarc.acme.example": ["v=DMARC1; p=quarantine"]}, {}),
        ({DMARC: [], "_dmarc.acme.example": ["v=DMARC1; p=reject; sp=none"]}, {"DMARC": "warning"}),
    ],
)
def test_records(changes, expected):
    assert faults(SOUND | changes) == expected


def test_an_unknown_servers_selector_is_asked_for():
    assert faults(SOUND, "smtps://mx.acme.example") == {"DKIM": "warning"}
    assert faults(SOUND, "smtps://mx.acme.example", ["google"]) == {}
