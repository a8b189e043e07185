from tests.support.browser import Page


def test_the_printed_link_opens_the_console_and_stepping_up_plays_the_drill(live):
    del live.config["server"]["public_url"], live.config["actions"]["refund"]
    live.start("shadow")
    link = live.cli("console", "alice").strip()
    assert link.startswith(f"{live.url}/console/sign-in/")
    home = Page(live.http.post(link, follow_redirects=True))
    assert "good enough to act alone" in home.text

    fields = {"token": home.fields["token"], "mode": "approval-only"}
    url = f"{live.url}/console/actions/send-reply/mode"
    text = Page(live.http.post(url, data=fields, follow_redirects=True, timeout=120)).text
    assert "approval-only in force" in text
    assert "Passed on this config" in text
    assert not any(secret in live.log for secret in (link.rpartition("/")[2], *live.http.cookies.values()))
