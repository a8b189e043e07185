import email
import email.policy
import shutil

import pytest

from gateway.approvals import lifecycle, operating
from gateway.execution import claiming
from gateway.policy import rules
from gateway.refusals import Conflict
from gateway.rehearsal import specimens
from gateway.rollout import coverage, disagreements, evidence, outcomes, reconciler, sent_mail
from gateway.store import tables
from outbound.targets.composing import EXECUTION_HEADER, compose, message_id
from tests.support import configs
from tests.support.rollouts import decided, file_mail, mail, paused, reconcile, share, start, with_maildir


def watching(desk, exclusive=False, mode="approval-only", **keys):
    start(with_maildir(desk, exclusive=exclusive), mode, **keys)
    file_mail(desk, mail(Subject="From before Signoff"), age=60)
    assert reconcile(desk) == []
    return desk


def sent(desk, **payload):
    (order,) = desk.ran(decided(desk, **payload))
    desk.write(lambda tx: tx.update(tables.executions, {"request_id": order.request_id}, reference=message_id(order)))
    return compose(order)


def rewritten(raw, **headers):
    message = email.message_from_bytes(raw, policy=email.policy.SMTP)
    for name, value in headers.items():
        del message[name.replace("_", "-")]
        if value:
            message[name.replace("_", "-")] = value
    return message.as_bytes()


def test_own_mail_is_no_finding_however_the_provider_files_it(desk):
    watching(desk, exclusive=True)
    raw = sent(
        desk, subject="ご注文  =?x?= " + "é" * 90, body="Xin chào\n.\nFrom me \n" + "long " * 60, bcc=["B@x.example"]
    )
    for copy in (raw, rewritten(raw, Bcc="b@x.example"), rewritten(raw, Message_ID="<new@provider.example>")):
        file_mail(desk, copy)
    file_mail(desk, rewritten(sent(desk), Message_ID="<bare@provider.example>", X_Signoff_Execution=None))
    assert reconcile(desk) == []


@pytest.mark.parametrize(("amount", "findings"), [("10", 0), ("100", 1)])
def test_an_html_part_that_the_provider_adds_must_say_the_same(desk, amount, findings):
    raw = sent(watching(desk), body="Pay 10 & see https://acme.example/a\n\n> Your question\n")
    message, link = email.message_from_bytes(raw, policy=email.policy.SMTP), "https://acme.example/a"
    html = f'<div class="PlainText">Pay {amount} &amp; see <a href="{link}">{link}</a><br><br>&gt; Your question</div>'
    message.add_alternative(html, "html")
    file_mail(desk, message.as_bytes())
    assert len(reconcile(desk)) == findings


def test_attachments_are_compared(desk):
    watching(desk)
    request = desk.propose(configs.mail_payload(attachments=[specimens.attachment("The invoice.\n")]))
    version = desk.read(lifecycle.current, stored := desk.stored(request))
    order = desk.read(claiming.order_of, stored, version)
    assert sent_mail.read(compose(order)).differences(version) == []
    order.files.update(dict.fromkeys(order.files, b"Another invoice.\n"))
    assert sent_mail.read(compose(order)).differences(version) == ["attachments"]


def test_a_send_in_flight_is_no_finding(desk):
    request = watching(desk, exclusive=True, mode="auto-within-limits").propose()
    claim = desk.write(claiming.claim, request.id, {})
    file_mail(desk, rewritten(compose(claim.order), Message_ID="<bare@provider.example>", X_Signoff_Execution=None))
    assert reconcile(desk) == []


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda raw: raw.replace(b"left today", b"is lost"), "body"),
        (lambda raw: rewritten(raw.replace(b"left today", b"is lost"), X_Signoff_Execution=None), "body"),
        (lambda raw: rewritten(raw, Bcc="spy@other.example"), "recipients"),
        (lambda raw: rewritten(raw, Subject="Other"), "subject"),
        (lambda raw: rewritten(raw, From="payroll@acme.example"), "sender"),
    ],
)
def test_a_sent_mail_that_differs_from_the_approved_version(desk, change, part):
    file_mail(watching(desk), change(sent(desk)))
    assert reconcile(desk) == [f"a sent mail differs from the approved version in: {part}"]
    assert (share(desk, "fail_open"), paused(desk)) == ((1, 1), {"action:send-reply"})


def test_a_marked_mail_that_was_never_approved(desk):
    pending = watching(desk).propose()
    for request_id in (pending.id, "req_unknown", "réq"):
        file_mail(desk, mail(**{EXECUTION_HEADER: request_id}))
    assert reconcile(desk) == ["a sent mail bears Signoff's mark, and no execution sent it"] * 3
    assert share(desk, "fail_open") == (3, 3)


def test_a_second_mail_for_one_approval(desk):
    raw = sent(watching(desk))
    for number in range(2):
        file_mail(desk, rewritten(raw, Message_ID=f"<{number}@provider.example>"))
    assert reconcile(desk) == ["the Sent folder holds a second mail for one approval"]


@pytest.mark.parametrize("exclusive", [False, True])
def test_other_mail_is_a_finding_only_in_an_exclusive_mailbox(desk, exclusive):
    watching(desk, exclusive)
    for raw in (other := mail(), other, b"\0 no mail at all"):
        file_mail(desk, raw)
    assert len(reconcile(desk)) == 2 * exclusive
    assert paused(desk) == ({"action:send-reply"} if exclusive else set())


def test_mail_from_before_it_became_exclusive(desk):
    file_mail(watching(desk), mail())
    desk.config["mailboxes"]["support"]["exclusive"] = True
    desk.reload()
    assert reconcile(desk) == []


def test_a_draft_may_be_edited_and_sent_once(desk):
    draft = decided(watching(desk, exclusive=True, mode="draft-only"))
    file_mail(desk, mail("Better words.\n", Subject=draft.payload["subject"]))
    assert reconcile(desk) == []
    file_mail(desk, mail("More words.\n", Subject=draft.payload["subject"]))
    assert len(reconcile(desk)) == 1


def test_it_says_what_it_cannot_see(desk):
    desk.config["agents"]["helpdesk"]["mailboxes"].append("payroll")
    watching(desk, exclusive=True)
    assert desk.read(coverage.unseen, "send-reply") == ["what leaves the mailbox payroll: it has no `read`"]
    assert "webhook" in desk.read(coverage.unseen, "refund")[0]
    shutil.rmtree(desk.folder / "mail")
    assert "does not exist" in desk.call(reconciler.catch_up, desk.gateway)[0]
    assert "does not exist" in desk.read(coverage.unseen, "send-reply")[1]


def trial(desk):
    file_mail(
        desk, mail(From="jane@customer.example", To="support@acme.example", Message_ID="<q@customer.example>"), ""
    )
    (entry,) = desk.call(desk.gateway.readers.of("support").newest, 1)
    return desk.propose(source=("support", entry.id))


def answer(desk, text, **headers):
    quote = "\nOn Mon, 4 Jan 2027 at 09:00, Jane <jane@customer.example> wrote:\n> Hello.\n"
    file_mail(desk, mail(text + quote, In_Reply_To="<q@customer.example>", **headers))
    assert reconcile(desk) == []


@pytest.fixture
def silent(desk, monkeypatch):
    monkeypatch.setattr(rules, "RULES", [rule for rule in rules.RULES if rule.name != "unverified-source"])
    return watching(desk, mode="shadow", ask=False)


@pytest.mark.parametrize(("person_is_first", "signature"), [(False, "-- \nAlice"), (True, "Sent from my iPhone")])
def test_a_person_who_sends_the_same_agrees(silent, person_is_first, signature):
    if not person_is_first:
        trial(silent)
    answer(silent, f"Hello Jane,\nYour parcel\nleft today.\n\n{signature}\n")
    if person_is_first:
        trial(silent), reconcile(silent)
    answer(silent, "One more thing.\n")
    assert share(silent, "false_action") == (0, 1)


def test_a_different_answer_shows_both_and_an_operator_may_accept_it(silent):
    request = trial(silent)
    answer(silent, "Hello Jane,\n\nYour parcel is lost.\n", Cc="boss@acme.example")
    assert share(silent, "false_action") == (1, 1)
    (found,) = silent.read(disagreements.newest, "default")
    assert {"-  Your parcel left today.", "+  Your parcel is lost.", '+cc: ["boss@acme.example"]'} < set(found.diff())
    assert not silent.read(disagreements.newest, "rival")
    silent.write(outcomes.report, silent.stored(request), "alice", "approve")
    assert share(silent, "false_action") == (0, 1)
    assert silent.read(evidence.totals, "send-reply")[0].count == 0


def test_a_flag_on_a_different_answer_stands(silent):
    request = trial(silent)
    answer(silent, "Your parcel is lost.\n")
    silent.write(operating.flag, silent.stored(request), "operator:alice", "It was lost.")
    with pytest.raises(Conflict):
        silent.write(outcomes.report, silent.stored(request), "alice", "approve")
    assert share(silent, "false_action") == (1, 1)
