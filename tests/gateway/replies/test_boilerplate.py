"""Banners and footers that no list knows, around the notice and around the reply."""

import pytest

from gateway.rehearsal.phone import Mail
from tests.support import mail_apps as apps

BANNER = "Heads up from Acme IT Security! This message reached us from an external sender.\nHover over each link first."
FOOTER = (
    "This email has been scanned for viruses by MailGuard. If you are not the intended recipient,\n"
    "you must not copy it.\n\nAcme Ltd, 1 Mill Road, London"
)
LAYOUTS = [apps.gmail, apps.outlook_desktop, apps.outlook_plain, apps.apple_html_only, apps.thunderbird]


class Stamped(Mail):
    """A notice as the approver's gateway has passed it on."""

    def __init__(self, mail, above, below):
        super().__init__(mail.recipients, mail.raw)
        self.__dict__.update(above=above, below=below)

    def text(self, kind="plain"):
        if kind == "plain":
            return f"{self.above}\n\n{super().text()}\n{self.below}\n"
        start = '<div class="sheet"'
        rich = super().text(kind).replace(start, apps.divs(self.above) + start, 1)
        return rich.replace("</body>", f"{apps.divs(self.below)}</body>")


def answer(desk, mail, layout, text="Approve", above="", below=""):
    stamped = Stamped(mail, above, below)
    assert desk.deliver(desk.provider.sign(apps.reply(mail, *layout(stamped, text)), "acme.example"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_a_gateway_adds_to_the_notice_is_asked_about_once(desk, layout):
    first, second, third = desk.start().propose(), desk.propose(), desk.propose()
    answer(desk, desk.ask(first), layout, above=BANNER, below=FOOTER)
    assert desk.state(first) == "pending"
    answer(desk, desk.ask(first, kind="clarify"), layout, above=BANNER, below=FOOTER)
    answer(desk, desk.ask(second), layout, "Yes", above=BANNER, below=FOOTER)
    answer(desk, desk.ask(third), layout, above=f"{BANNER}\nafter lunch", below=FOOTER)
    answer(desk, desk.ask(third), layout, above=BANNER, below=f"{FOOTER}\nafter lunch")
    assert [desk.state(request) for request in (first, second, third)] == ["succeeded", "succeeded", "pending"]


def test_what_a_gateway_adds_to_the_reply_is_asked_about_once_and_never_stands_before_a_stop(desk):
    approved, rejected, edited = desk.start().propose(), desk.propose(), desk.propose()
    desk.answer(desk.ask(rejected), f"{BANNER}\n\nReject\n\n{FOOTER}")
    for state in ("pending", "succeeded"):
        desk.answer(desk.ask(approved), f"{BANNER}\n\nApprove\n\n{FOOTER}")
        assert desk.state(approved) == state
    desk.answer(desk.ask(edited), f"{BANNER}\n\nEdit\nHello\n\n{FOOTER}")
    desk.answer(desk.ask(edited))
    assert (desk.state(rejected), desk.ran(edited)[0].payload["body"]) == ("rejected", "Hello\n")


@pytest.mark.parametrize(
    "condition",
    [
        "only after legal signs",
        "Bob should see it",
        "Do not send this email to external recipients",
        "Only if this email stays confidential",
        "If this email stays confidential",
        "Remove the attachment, this email is confidential",
        "This email is confidential so hold it until Monday",
        "This email is confidential. Bob to review.",
        "This email must not go to external recipients",
        f"{FOOTER}\n\nNot Before Friday",
        f"{BANNER}\nNo",
        "このメールは社外に送らないでください",
        "Email này không được gửi ra bên ngoài",
    ],
)
@pytest.mark.parametrize("place", ["above", "below", "top", "bottom"])
def test_a_condition_is_never_taken_for_a_gateways_words(condition, place):
    mail = apps.notice()
    text = {"top": f"{condition}\n\nApprove", "bottom": f"Approve\n\n{condition}"}.get(place, "Approve")
    stamped = Stamped(mail, *(condition if place == edge else "" for edge in ("above", "below")))
    for found in apps.readings(apps.reply(mail, *apps.gmail(stamped, text)), mail):
        assert (found.answer != "approve", found.signatures) == (True, ())
