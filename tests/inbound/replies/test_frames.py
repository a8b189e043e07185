"""What a mail app puts around a quote is known by its shape, and no typed word passes for it."""
# ruff: noqa: E501

import re

import pytest

from tests.support import date_words
from tests.support import mail_apps as apps
from tests.support.mail_apps import US, marked, notice

ADDRESS = "approvals@signoff.example"
TIP = "https://aka.ms/LearnAboutSenderIdentification"
LISTED = [
    f"On Thu, Dec 31, 2026 at 9:12 AM {US} wrote:",
    "On Thu, Dec 31, 2026 at 07:23:11PM +0000, Signoff wrote:",
    "On Thu, 2026-12-31 at 09:12 +0100, Signoff wrote:",
    f'On Dec 31, 2026 9:12 AM, "Signoff" <{ADDRESS}<mailto:{ADDRESS}>> wrote:',
    f"On December 31, 2026 9:12:00 AM Eastern Standard Time, {ADDRESS} wrote:",
    f"Am Do., 31. Dez. 2026 um 09:12 Uhr schrieb Signoff <{ADDRESS}\n>:",
    f"On Dec 31, 2026, at 9:12 AM, Signoff\n<{ADDRESS}>\nwrote:",
    f"Op do 31 dec 2026 om 09:12 schreef {US}:",
    f"Il giorno gio 31 dic 2026 alle ore 09:12 {US} ha scritto:",
    f"Den tors 31 dec. 2026 09:12{US} skrev:",
    f"чт, 31 дек. 2026 г. в 09:12, {US}:",
    f"* {US} [2026-12-31 09:12]:",
    f">>> {US} 12/31/2026 9:12 AM >>>",
    f"Quoting {US}:",
]
WITH_NO_FILE = [
    f"čt 31. 12. 2026 v 9:12 odesílatel {US} napsal:",
    f"{US} ezt írta (időpont: 2026. dec. 31., Cs, 9:12):",
    f"Στις Πέμ 31 Δεκ 2026 στις 9:12 π.μ., ο/η {US} έγραψε:",
    f"În joi, 31 dec. 2026 la 09:12, {US} a scris:",
    f"Pada tanggal Kam, 31 Des 2026 pukul 09.12 {US} menulis:",
    f"ในวันที่ พฤ. 31 ธ.ค. 2026 เวลา 09:12 {US} เขียนว่า:",
    f"\u202bבתאריך יום ה׳, 31 בדצמ׳ 2026 ב-9:12 מאת \u202aSignoff\u202c\u200f <\u202a{ADDRESS}\u202c\u200f>:\u202c",
    f"{US}, 31 Ara 2026 Per, 09:12 tarihinde şunu yazdı:",
    "Dne 2026-12-31 09:12, Signoff napsal:",
    "2026-12-31 09:12, Signoff rašė:",
]
BLOCKS = [
    "From: {us}\nSent: Thursday, December 31, 2026 9:12 AM\nTo: Tanaka, Alice <alice@acme.example>\nCc: \nSubject: {subject}",
    f"-----Original Message-----\nFrom: Signoff [mailto:{ADDRESS}]\nSent: 31 December 2026 09:12\nSubject: [EXTERNAL] {{subject}}",
    "*From:* {us}\n*Date:* 2026-12-31 09:12\n*To:* alice\n*Subject:* {subject}",
    f"From: Signoff\n<{ADDRESS}>\nSent: Thursday, December 31, 2026 9:12 AM\nSubject: {{subject}}",
    "Subject:\n{subject}\n\nFrom:\n{us}\n\nDate:\nThu, 31 Dec 2026 09:12:00 +0000",
    "| 发件人 | {us} |\n| 日期 | 2026年12月31日 09:12 |\n| 主题 | {subject} |",
    "-------- Původní zpráva --------\nOd: {us}\nDatum: 31. 12. 2026 9:12\nKomu: alice@acme.example\nPředmět: {subject}",
    "Gönderen: {us}\nGönderildi: 31 Aralık 2026 Perşembe 09:12\nKime: Alice Tanaka\nKonu: {subject}",
    "Από: {us}\nΣτάλθηκε: Πέμπτη, 31 Δεκεμβρίου 2026 9:12 πμ\nΠρος: Alice Tanaka\nΘέμα: {subject}",
    "De la: {us}\nTrimis: joi, 31 decembrie 2026 09:12\nCătre: Alice Tanaka\nSubiect: {subject}",
]  # fmt: skip


def above_the_quote(frame, text="Approve\n\n"):
    return apps.read(notice(), f"{text}{frame}\n\n{marked(notice().text())}")


def block(lines):
    return lines.format(us=US, subject=notice().header("Subject"))


@pytest.mark.parametrize("attribution", LISTED + WITH_NO_FILE)
def test_an_attribution_costs_nothing(attribution):
    assert above_the_quote(attribution).left_over == []


@pytest.mark.parametrize("lines", BLOCKS)
def test_a_header_block_costs_nothing(lines):
    assert apps.read(notice(), f"Approve\n\n{block(lines)}\n\n{notice().text()}").left_over == []


@pytest.mark.parametrize("words", ["only after legal signs", "Legal first", "later", "ただし明日以降", "190", "👎"])
def test_words_at_any_place_in_a_frame_are_left_over(words):
    passed = [
        changed
        for frame in (*LISTED, *map(block, BLOCKS[:6]))
        for gap in re.finditer(r"^|$| ", frame, re.MULTILINE)
        if above_the_quote(changed := f"{frame[: gap.start()]} {words} {frame[gap.end() :]}").answer == "approve"
    ]
    assert passed == []


@pytest.mark.parametrize("words", ["only after legal signs", "Legal first", "önce hukuk birimi", "Monday", "月曜日"])
@pytest.mark.parametrize("seam", ["{words}{frame}", "{words}\n{frame}", "{frame} {words}", "{frame}\n{words}"])
def test_words_beside_a_frame_in_any_language_are_left_over(words, seam):
    frames = (*LISTED, *WITH_NO_FILE, *map(block, BLOCKS))
    # The apps that put the cursor at the start of this line open it with a capital or a number.
    frames = [frame for frame in frames if not (seam == "{words}{frame}" and frame[0].lower() == frame[0] > "9")]
    changed = (seam.format(words=words, frame=frame) for frame in frames)
    assert [each for each in changed if above_the_quote(each).answer == "approve"] == []


@pytest.mark.parametrize(
    "line",
    [
        "Only after Signoff confirms on 5 Jan 2027:",
        "Not before: 5 January 2027",
        "--- legal first ---",
        "Links:",
        "Cc: Bob",
    ],
)
def test_a_typed_line_with_part_of_a_frames_shape_is_left_over(line):
    for frame in (line, f"{line}\n{LISTED[0]}", f"{block(BLOCKS[0])}\n{line}"):
        assert above_the_quote(frame).answer == "unclear", frame


@pytest.mark.parametrize("attribution", ["On 2026-12-31 18:39, Signoff wrote:", "2026-12-31 18:39 に Signoff さんは書きました:", *WITH_NO_FILE[-2:]])  # fmt: skip
@pytest.mark.parametrize(
    ("typed", "answer", "detail"),
    [("Approve", "approve", ""), ("No, too late.", "reject", "too late."), ("Edit\namount: 50", "edit", "amount: 50")],
)
def test_an_answer_typed_at_the_start_of_the_attribution_counts(attribution, typed, answer, detail):
    found = above_the_quote(attribution, typed)
    assert (found.answer, found.detail) == (answer, detail)


@pytest.mark.parametrize(
    "tip",
    [
        f"[You don't often get email from alice@acme.example. Learn why this is important at {TIP} ]",
        f"Some people who received this message don't often get email from\n{ADDRESS}. Learn why this is important<{TIP}>",
        f"[Vous ne recevez pas souvent de courriers de alice@acme.example. Découvrez\npourquoi ceci est important à {TIP} ]",
        f"[你通常不会收到来自 alice@acme.example 的电子邮件。请访问 {TIP}，以了解这一点为什么很重要]",
        f"No suele recibir correo electrónico de alice@acme.example. Por qué es esto importante<{apps.scanned(TIP)}>",
    ],
)  # fmt: skip
def test_microsofts_first_contact_tip_is_known_by_its_link(tip):
    def answer(text):
        rich = re.sub(r"(\S+)&lt;(https\S+)&gt;", r'<a href="\2">\1</a>', apps.divs(text))
        return apps.answers(notice(), text, rich)

    assert (answer(f"{tip}\n\nApprove"), answer(f"{tip}\nReject")) == ({"approve"}, {"reject"})
    for typed in (f"Legal first\n{tip}", f"{tip}\nLegal first", f"{tip} Legal first", f"Legal first. {tip}"):
        assert answer(f"{typed}\n\nApprove") == {"unclear"}, typed


@pytest.mark.parametrize(
    ("subject", "left_over"),
    [
        *((f"{prefix} {{ours}}", []) for prefix in ("RE:", "AW: Re:", "Ynt:", "[EXTERNAL] Re[2]:", "返信：【外部】")),
        ("[{code}]", []),
        ("Re: ONLY AFTER LEGAL SIGNS - {ours}", ["Subject: ONLY AFTER LEGAL SIGNS"]),
        ("Wait: {ours}", ["Subject: Wait"]),
        ("Re: {ours} (max 190)", ["Subject: (max 190)"]),
        ("Re: Approval needed: send-reply [{code}]", ["Subject: Approval needed: send-reply"]),
    ],
)
def test_words_in_the_subject_beyond_ours_are_left_over(subject, left_over):
    subject = subject.format(ours=notice().header("Subject"), code=notice().code)
    assert apps.read(notice(), "Approve", Subject=subject).left_over == left_over


@pytest.mark.parametrize("line", ["Cc: alice@acme.example", "From: Alice Tanaka", "Date: 5 January 2027"])
def test_a_header_line_typed_above_a_block_is_the_one_left_over(line):
    assert above_the_quote(f"{line}\n{block(BLOCKS[0])}").left_over == [line]


def test_a_banner_in_the_shape_of_a_block_does_not_make_a_quote_of_the_answer_below_it():
    banner = f"Origin: {ADDRESS}\nReceived: 12/31/26, 9:12:03 AM"
    assert above_the_quote(LISTED[0], f"{banner}\n\nReject\n\n").answer == "reject"


def test_proofpoints_preview_and_banner_cost_nothing():
    text = apps.as_gmail_does(notice())
    banner = "ZjQcmQRYFpfptBannerStart\nThis Message Is From an External Sender\nZjQcmQRYFpfptBannerEnd"
    for typed, answer in (("", "approve"), ("later\n", "unclear")):
        quote = marked(f"{apps.wrapped(' '.join(text.split())[:190])}\n{typed}{banner}\n{text}")
        assert apps.read(notice(), f"Approve\n\n{quote}").answer == answer


def test_a_list_of_links_may_hold_only_ours_and_those_that_the_text_points_to():
    listed = f"Links:\n------\n[1] {notice().link}\n[2] https://terms.example/"
    assert apps.read(notice(), f"Approve\n\n{listed}").left_over == ["[2] https://terms.example/"]
    assert apps.read(notice(), f"Approve\n\nOur terms [2]\n\n{listed}", standing=["Our terms"]).answer == "approve"


def test_a_style_sheet_that_a_converter_left_in_the_quote_is_the_notices():
    sheets = " ".join(" ".join(re.findall(r"(?s)<style>(.*?)</style>", notice().text("html"))).split())
    quote = marked(apps.wrapped(sheets) + "\n" + apps.as_gmail_does(notice()))
    assert apps.read(notice(), f"Approve\n\n{quote}").left_over == []


def test_the_date_words_are_those_of_the_cldr():
    languages = date_words.written().partition("\naf = ")[2]  # The zones' names vary with the machine's tz database.
    assert date_words.FILE.read_text("utf-8").partition("\naf = ")[2] == languages
