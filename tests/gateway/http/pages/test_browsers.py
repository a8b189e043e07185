import pytest

from gateway.http.pages.browsers import REMEMBERED_SECONDS
from tests.support import configs
from tests.support.browser import Browser, wrong_number


@pytest.fixture
def browser(desk):
    """One that Alice has used. Bob approves the same action."""
    desk.config["people"]["bob"]["roles"].append("support-lead")
    browser = Browser(desk.start())
    browser.decide(desk.ask(desk.propose()))
    return browser


def is_remembered(desk, browser, person="alice"):
    request = desk.propose()
    asks = browser.open(desk.ask(request, person).link).asks_for_number
    browser.submit(decision="approve")
    assert desk.state(request) == ("pending" if asks else "succeeded")
    return not asks


def test_only_a_right_number_is_remembered(desk, browser):
    other, ask = Browser(desk), desk.ask(desk.propose())
    other.decide(ask, check=wrong_number(ask))
    assert (is_remembered(desk, browser), is_remembered(desk, other)) == (True, False)


def test_the_cookie_is_closed_to_scripts_plain_http_and_other_paths(browser):
    (cookie,) = browser.http.cookies.jar
    assert cookie.name.startswith("__Secure-")
    assert cookie.secure
    assert cookie.path == "/a"
    assert cookie.has_nonstandard_attr("HttpOnly")
    assert cookie.get_nonstandard_attr("SameSite") == "lax"


def test_approvers_share_a_browser_and_each_gives_a_number(desk, browser):
    assert not is_remembered(desk, browser, "bob")
    browser.decide(desk.ask(desk.propose(), "bob"))
    assert is_remembered(desk, browser, "bob")
    assert is_remembered(desk, browser, "alice")


def test_one_persons_cookie_is_nothing_under_anothers_name(desk, browser):
    bobs = Browser(desk)
    bobs.decide(desk.ask(desk.propose(), "bob"))
    (alices_cookie,), (bobs_cookie,) = browser.http.cookies.jar, bobs.http.cookies.jar
    alices_cookie.value = bobs_cookie.value
    assert not is_remembered(desk, browser)


def test_a_new_address_is_a_new_person(desk, browser):
    desk.config["people"]["alice"]["email"] = "another.alice@acme.example"
    desk.reload()
    assert not is_remembered(desk, browser)


def test_use_does_not_extend_its_life(desk, browser):
    desk.now += REMEMBERED_SECONDS - 1000
    assert is_remembered(desk, browser)
    desk.now += 1000
    assert not is_remembered(desk, browser)


def test_it_follows_a_rotated_secret(desk, browser, monkeypatch):
    monkeypatch.setenv("OLD_SECRET", configs.SECRET)
    monkeypatch.setenv("SIGNOFF_SECRET", "n" * 64)
    for previous in (["env:OLD_SECRET"], []):
        desk.config["server"]["previous_secrets"] = previous
        desk.reload()
        assert is_remembered(desk, browser)


def test_the_cookie_without_that_pages_form_decides_nothing(desk, browser):
    another_pages = browser.open(desk.ask(desk.propose()).link).fields["browser"]
    browser.open(desk.ask(request := desk.propose()).link)
    for token in ("", another_pages):
        page = browser.submit({"Origin": "null"}, decision="approve", browser=token)
        assert page.status == 403
        assert page.asks_for_number
    assert desk.state(request) == "pending"


def test_an_ended_link_is_ended_for_a_remembered_browser_too(desk, browser):
    browser.open((ask := desk.ask(request := desk.propose())).link)
    for _ in range(5):
        Browser(desk).decide(ask, check=wrong_number(ask))
    assert browser.submit(decision="approve").status == 403
    assert desk.state(request) == "pending"
