import unicodedata

import pytest

from inbound.replies import lexicon, signatures
from inbound.replies.grammar import Meaning, meaning_of
from inbound.replies.names import names_of
from tests.support import wordings

SIGNATURE = "Alice Tanaka | Head of Support\nAcme Ltd, 1 Mill Road\n+44 20 7946 0000"
DISCLAIMER = (
    "This message is confidential and is meant only for its addressee. If it is not\n"
    "for you, please delete it and tell us."
)


def meaning(text, name="Alice Tanaka", known=()):
    own = [signatures.less_stock(line) for line in text.split("\n")]
    return meaning_of(own, names_of(name), {signatures.key(each) for each in known})


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("answer", wordings.BY_ANSWER)
def test_wordings(answer, form):
    read = {text: meaning(unicodedata.normalize(form, text)).answer for text in wordings.BY_ANSWER[answer]}
    assert {text: found for text, found in read.items() if found != answer} == {}


@pytest.mark.parametrize("shape", ["{}, but not today", "{}?", "{}\n\nonly the first one", "if so, {}", "not {}"])
def test_no_approval_survives_a_condition_a_question_or_a_negation(shape):
    assert [text for text in wordings.APPROVALS if meaning(shape.format(text)).answer == "approve"] == []


def test_no_phrase_has_a_deciding_role_and_another():
    def clashes(node):
        spelled = {}
        for role, accents in node.endings:
            spelled.setdefault(accents, set()).add(role)
        found = [roles for roles in spelled.values() if roles & {"approve", "yes"} and roles - {"approve", "yes"}]
        return found + [clash for following in node.following.values() for clash in clashes(following)]

    assert clashes(lexicon.phrases(*lexicon.ROLES)) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("Sent from my iPhone", "empty"),
        ("Is this right?", "question"),
        ("Thanks!", "acknowledgement"),
        ("Approve\nafter lunch", "extra-text"),
        ("Edit\n\nSent from my iPhone", "edit-empty"),
        ("Let me think", "not-understood"),
    ],
)
def test_causes(text, cause):
    assert meaning(text).cause == cause


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Reject", ""),
        ("No, thanks\n\nAlice", ""),
        ("Rejected. Wrong customer.", "Wrong customer."),
        (
            "Reject\nThe price is old.\nUse the new list.\n\nThanks,\nAlice\n\nSent from my iPad",
            "The price is old.\nUse the new list.",
        ),
        ("Reject - too rude\n-- \nAlice Tanaka | Support", "too rude"),
        ("却下します。金額が違います。", "金額が違います。"),
    ],
)
def test_a_rejection_gives_its_reason(text, reason):
    assert meaning(text) == Meaning("reject", text=reason)


@pytest.mark.parametrize("opening", ["Edit\n", "edit:\n\n", "Hi,\nEDIT: ", "修正：", "Sửa\n", "sua:\n"])
@pytest.mark.parametrize("ending", ["", "\n\nSent from my iPhone", "\n-- \nAlice, Support", f"\n\n{SIGNATURE}"])
def test_an_edit_keeps_the_text_as_typed_less_the_signature(opening, ending):
    new = "Hello Jane,\n\n  No: ①　it leaves on Monday.\n\nThanks,\nSupport"
    assert meaning(opening + new + ending, known=[SIGNATURE]) == Meaning("edit", text=new)


@pytest.mark.parametrize(
    "stock",
    [
        *(
            "Sent from my Samsung Galaxy S24 Ultra smartphone.",
            "Sent from my T-Mobile 5G Device",
            "Sent from Mail for Windows 10",
        ),
        *(
            "Sent from Outlook for iOS<https://aka.ms/o0ukef>",
            "Sent from my Android device with K-9 Mail. Please excuse my brevity.",
        ),
        *("iPhoneから送信", "Outlook for iOS を入手", "Android 版 Outlook を取得", "Galaxyスマートフォンから送信"),
        *(
            "Được gửi từ iPhone của tôi",
            "Gửi từ điện thoại thông minh Samsung Galaxy của tôi.",
            "Tải Outlook for Android",
        ),
        *("Von meinem iPhone gesendet", "Gesendet von Outlook für Android", "Von meinem/meiner Galaxy gesendet"),
        *(
            "Envoyé de mon iPhone",
            "Enviado desde mi iPhone",
            "Enviado do meu iPhone",
            "发自我的iPhone",
            "從我的iPhone傳送",
        ),
        *("나의 iPhone에서 보냄", "Galaxy에서 보냄", "Skickat från min iPhone"),
    ],
)
def test_stock_signatures_are_no_words(stock):
    assert [meaning(f"Approve{gap}{stock}").answer for gap in ("\n\n", " ", "")] == ["approve"] * 3


@pytest.mark.parametrize(
    ("name", "text", "answer"),
    [
        ("Nguyen Van Hung", "Duyệt\nHùng", "approve"),
        ("Nguyễn Văn Hùng", "Duyet\nNguyen Van Hung", "approve"),
        ("田中花子", "田中です。\n承認します。\n\n田中 花子", "approve"),
        ("김민수", "승인합니다\n김민수 드림", "approve"),
        ("Tran Huy", "Duyệt\nHuy", "approve"),
        ("Tran Huy", "Duyệt\nHủy", "unclear"),
        ("Tran Huy", "Huy", "unclear"),
        ("Lê Duyệt", "Cảm ơn,\nDuyệt", "unclear"),
        ("Nora Olsen", "Approve\nNO", "unclear"),
        ("Alice Tanaka", "Approve\nBob", "unclear"),
    ],
)
def test_names(name, text, answer):
    assert meaning(text, name).answer == answer


@pytest.mark.parametrize(
    "tail",
    [
        SIGNATURE,
        "Best regards,\nAlice\nSupport lead",
        "-- \nAcme Support",
        "━━━━━━\n株式会社アクメ 田中",
        f"Alice\n\n{DISCLAIMER}",
        "Alice Tanaka\nHead of After Sales\nPlease consider the environment before printing this email",
        f"Alice\n{DISCLAIMER}\nYou must not copy it.\n\nAcme does not accept liability for viruses.",
    ],
)
def test_a_signature_can_be_learned_and_hides_nothing(tail):
    first = meaning(f"Approve\n\n{tail}")
    assert first.cause == "signature"
    assert meaning(f"Yes, thanks\n\n{tail}", known=[first.text]).answer == "approve"
    for changed in (f"Approve\nafter lunch\n{tail}", f"Approve\n{tail}\nafter lunch", f"Approve\n{tail}\n👎", tail):
        assert meaning(changed, known=[first.text]).answer == "unclear"


@pytest.mark.parametrize(
    "tail",
    [
        *(
            "Head of Support",
            "for 400 euros",
            "Alice will ring them",
            "A copy to Bob",
            "Alice\nPS: the date",
            "Alice\nNo",
        ),
        *("Alice\nbut only after legal signs", "-- \nif it is under 500", f"{SIGNATURE}\nIs the date right?"),
        *("Alice\nMax 500 EUR", "Alice\nSend it on Monday", "Alice\nLegal has to sign first", "Alice - for Monday"),
        *("Alice\nKeep it confidential until Monday", "Alice\nSent in error, wait", "-- \nfor 400 euros"),
        *("Alice\nScratch that", "Alice\n金額を400円にしてください", "Alice\nGửi vào thứ hai nhé"),
        f"Alice\n{DISCLAIMER} Not until Bob agrees.",
        *("Alice\nただし明日以降", "Alice\nnếu dưới 500", f"Alice\nPlease change the date\n\n{DISCLAIMER}"),
    ],
)
def test_a_condition_never_has_the_form_of_a_signature(tail):
    assert meaning(f"Approve\n\n{tail}").cause in ("extra-text", "question")
