import pytest

from gateway.authority import credentials
from gateway.passkeys import invitations
from gateway.store import tables
from gateway.store.tables import passkey_invitations
from tests.support import configs
from tests.support.authenticator import PRESENT, Authenticator, confirmation_in, enrol, invite, register
from tests.support.browser import Browser


def enrolled(desk, person="bob"):
    return [passkey.id for passkey in desk.read(credentials.of, person)]


def last_told(desk):
    notice = max(desk.rows(tables.notices, recipient="bob"), key=lambda row: row.created_at)
    return notice.topic, notice.facts.get("cause")


@pytest.fixture
def created(desk):
    """Bob's invitation, its link, his device and its confirmation."""
    mail, link = invite(desk.start(), "bob")
    device = Authenticator()
    return mail, link, device, confirmation_in(register(desk, link, device).text)


@pytest.mark.parametrize(
    "written",
    [
        str,
        lambda words: f"Hello,\n{words.lower().replace('-', ' ')}.\n\nBob",
        lambda words: words.replace("PK-", "ＰＫー"),
    ],
)
def test_the_link_alone_enrols_nothing_and_the_verified_reply_does(desk, created, written):
    mail, link, device, confirmation = created
    assert enrolled(desk) == []
    assert confirmation not in Browser(desk).open(link).html
    desk.answer(mail, written(confirmation))
    assert (enrolled(desk), last_told(desk)) == ([device.id], ("passkey-added", None))
    assert "Your passkey is added" in Browser(desk).open(link).text
    assert confirmation not in str([desk.events(), [mail.text() for mail in desk.notices()]])


def test_someone_who_reads_the_inbox_cannot_finish(desk, created):
    mail, link, _, bobs = created
    intruders = confirmation_in(register(desk, link, Authenticator()).text)
    unsigned = desk.provider.answer(mail, intruders).replace(b"DKIM-Signature", b"X-Gone", 1)
    assert not desk.deliver(unsigned, "bob@acme.example")
    for reply in ("Approve", bobs, f"What is this?\n\n> {intruders}", f"I never made {intruders}", f"{intruders}?"):
        desk.answer(mail, reply)
        assert (enrolled(desk), last_told(desk)) == ([], ("passkey", "mismatch"))


def test_a_key_swapped_in_the_database_is_not_confirmed(desk, created):
    mail, _, _, confirmation = created
    desk.write(lambda tx: tx.update(passkey_invitations, {"person": "bob"}, public_key=b"another key"))
    desk.answer(mail, confirmation)
    assert enrolled(desk) == []


def test_a_reply_before_the_passkey_is_told_what_to_do(desk):
    desk.answer(invite(desk.start(), "bob")[0], "Yes")
    assert last_told(desk) == ("passkey", "not-created")


@pytest.mark.parametrize(
    "close",
    [
        lambda desk: desk.wait(3600),
        lambda desk: invite(desk, "bob"),
        lambda desk: desk.write(invitations.withdraw, "bob", "operator:test"),
    ],
    ids=["expired", "replaced", "withdrawn"],
)
def test_a_closed_invitation_enrols_nothing(desk, created, close):
    mail, link, _, confirmation = created
    close(desk)
    desk.answer(mail, confirmation)
    assert (enrolled(desk), last_told(desk)) == ([], ("passkey", "closed"))
    assert Browser(desk).open(link).status == 410


def test_an_invitation_enrols_one_passkey(desk):
    mail, link = invite(desk.start(), "bob")
    browser, device = Browser(desk), Authenticator()
    options = browser.open(link).passkey_options
    desk.answer(mail, confirmation_in(browser.submit(passkey=device.create(options)).text))
    assert "PK-" not in browser.submit(passkey=Authenticator().create(options)).text
    assert enrolled(desk) == [device.id]


def test_what_cannot_be_a_passkey_of_this_invitation_is_refused(desk):
    taken, unverified = enrol(desk.start(), "chi"), Authenticator()
    unverified.flags = PRESENT
    anothers = Browser(desk).open(invite(desk, "alice")[1]).passkey_options
    browser = Browser(desk)
    options = browser.open(invite(desk, "bob")[1]).passkey_options
    responses = [device.create(options) for device in (taken, unverified, Authenticator("https://other.example"))]
    for response in [*responses, Authenticator().create(anothers), "", "{}", "[" * 20_000, responses[0][:-30]]:
        page = browser.submit(passkey=response)
        assert page.status == 403
        assert "could not be accepted" in page.text


@pytest.mark.parametrize("column", [{"person": "chi", "address": "chi@acme.example"}, {"public_key": b"mine"}])
def test_a_row_changed_by_hand_proves_nothing(desk, column):
    device = enrol(desk.start(), "bob")
    desk.write(lambda tx: tx.update(tables.passkeys, {"id": device.id}, **column))
    desk.write(credentials.sign_afresh)
    assert enrolled(desk) == enrolled(desk, "chi") == []


@pytest.mark.parametrize(
    "change",
    [
        lambda config: config["people"]["bob"].update(email="new.bob@acme.example"),
        lambda config: config["server"].update(public_url="https://moved.example"),
    ],
    ids=["address", "host"],
)
def test_a_passkey_belongs_to_one_address_and_host(desk, change):
    enrol(desk.start(), "bob")
    change(desk.config)
    desk.reload()
    assert enrolled(desk) == []


def test_passkeys_outlive_a_dropped_secret(desk, monkeypatch):
    device = enrol(desk.start(), "bob")
    monkeypatch.setenv("OLD_SECRET", configs.SECRET)
    monkeypatch.setenv("SIGNOFF_SECRET", "n" * 64)
    for previous in (["env:OLD_SECRET"], []):
        desk.config["server"]["previous_secrets"] = previous
        desk.reload()
        desk.write(credentials.sign_afresh)
    assert enrolled(desk) == [device.id]
