import json

from gateway.authority import modes
from tests.gateway.http.pages.test_in_chromium import phone, press
from tests.support import configs
from tests.support.authenticator import confirmation_in, invite
from tests.support.browser import serving
from tests.support.console import LIMITS, PAGES, busy_morning, find_fail_open, link_for, simulate_month


def test_every_page_fits_a_small_phone(desk, chromium):
    desk.config["actions"]["send-reply"]["auto"] = LIMITS
    with serving(desk) as url, phone(chromium, color_scheme="dark") as page:
        simulate_month(desk, "send-reply", 20, lambda ago: 0.03)
        made = busy_morning(desk)
        long = desk.propose(configs.mail_payload(subject="W" * 400, body="W" * 900, to=[f"{'w' * 60}@shop.example"]))
        desk.answer(desk.ask(long), f"Reject: {'W' * 300}")
        find_fail_open(desk, made["sent"])
        page.goto(link_for(desk))
        press(page, "Sign in")
        requests = [f"/requests/{each.id}" for each in (long, made["sent"], made["held"], made["refund"])]
        for route in (*PAGES, *requests, "/actions/send-reply"):
            assert page.goto(f"{url}/console{route}").status == 200
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") == 320, route
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 18)"
        assert page.locator("polyline").count() == 7
        assert page.locator("polyline").first.bounding_box()["width"] > 180


def test_an_operator_works_without_scripts_under_a_sub_path(desk, chromium):
    with serving(desk, sub_path="/signoff"), phone(chromium, java_script_enabled=False) as page:
        made = busy_morning(desk)
        page.goto(link_for(desk))
        press(page, "Sign in")
        page.get_by_role("link", name="send-reply").click()
        page.get_by_label("draft-only").check()
        press(page, "Set mode")
        assert desk.read(modes.in_force, "send-reply") == "draft-only"

        page.get_by_role("link", name="Queue").click()
        page.click(".hit")
        page.get_by_label("Reason").fill("Jane has phoned")
        press(page, "Cancel it")
        assert desk.state(made["held"]) == "cancelled"
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the signed receipt").click()
        assert json.loads(download.value.path().read_text())["request"]["id"] == made["held"].id
        press(page, "Sign out")
        assert page.context.cookies() == []


def test_a_passkey_signs_in(desk, chromium):
    with serving(desk) as url, phone(chromium) as page:
        devtools = page.context.new_cdp_session(page)
        devtools.send("WebAuthn.enable")
        options = dict.fromkeys(("hasResidentKey", "hasUserVerification", "isUserVerified"), True)
        options |= {"protocol": "ctap2", "transport": "internal"}
        devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})
        invitation, link = invite(desk, "alice")
        page.goto(link)
        press(page, "Create passkey")
        desk.answer(invitation, confirmation_in(page.inner_text("main")))

        page.goto(f"{url}/console")
        press(page, "Sign in with a passkey")
        assert page.url == f"{url}/console"
        assert "Alice Tanaka" in page.inner_text("header")
