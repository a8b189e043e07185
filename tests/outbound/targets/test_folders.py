"""Drafts and Sent, in a Maildir and on real Dovecot."""

import contextlib
import stat

from gateway.reconciler import coverage, sent_folders
from outbound.targets.interface import Doubtful, NotDone
from tests.support.dovecot import Dovecot
from tests.support.mailboxes import ImapBox, MaildirBox, order
from tests.support.smtp_server import HANG_UP


def test_folders_are_made_where_the_server_has_none_and_a_draft_is_flagged_as_one(desk, connect):
    with contextlib.closing(Dovecot("namespace inbox {\n inbox = yes\n prefix = INBOX.\n}")) as server:
        box = ImapBox(server)
        gateway = connect(read=box.read)
        desk.call(sent_folders.check, gateway, "support")
        assert desk.read(coverage.unseen, "send-reply") == [
            "what leaves the mailbox support: its Sent folder is out of reach"
        ]
        desk.call(gateway.targets.drafts("support").run, order())
        assert [flags for _, flags in server.mails(box.user, "INBOX.Drafts")] == [{rb"\Draft", rb"\Seen"}]


def test_what_may_not_have_left_is_not_filed_and_cannot_be_looked_up(desk, smtp, connect, tmp_path):
    box = MaildirBox(tmp_path / "Maildir")
    target = connect(read=box.read, send=smtp.table()).targets.target("send-reply", "support")
    for answer, kind in (("554 no", NotDone), (HANG_UP, Doubtful)):
        smtp.script["END"] = answer
        assert isinstance(desk.call(target.run, sent := order()), kind)
    assert box.raws("sent") == []
    assert desk.call(target.look_up, sent, None) is None


def test_where_the_provider_files_we_do_not_and_its_copy_settles_a_doubt(desk, dovecot, smtp, connect):
    box = ImapBox(dovecot)
    target = connect(read=box.read, send=smtp.table(file_sent=False)).targets.target("send-reply", "support")
    desk.call(target.run, order())
    assert box.raws("sent") == []
    box.add(smtp.mails[0].raw, "sent")
    smtp.script["END"] = HANG_UP
    doubt = desk.call(target.run, sent := order())
    assert isinstance(desk.call(target.look_up, sent, doubt.reference), Doubtful)
    box.add(smtp.mails[1].raw, "sent")
    assert desk.call(target.look_up, sent, doubt.reference).result == {"message_id": doubt.reference}


def test_a_maildir_draft_is_as_private_as_the_inbox(desk, connect, tmp_path):
    box = MaildirBox(tmp_path / "Maildir")
    desk.call(connect(read=box.read).targets.drafts("support").run, order())
    (file,) = (box.path / ".Drafts" / "cur").iterdir()
    assert (stat.S_IMODE(file.stat().st_mode), file.name.partition(":")[2]) == (0o600, "2,DS")


def test_a_mailbox_that_is_not_read_has_no_drafts_folder(connect):
    assert connect().targets.drafts("support") is None
