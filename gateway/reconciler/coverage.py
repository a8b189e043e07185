"""Which of an action's effects the reconciler cannot see from outside."""

from collections.abc import Iterator

from gateway.config.mailboxes import Mailbox
from gateway.providers.connections import sending_provider
from gateway.reconciler import bookmarks, mailbox_use
from gateway.store.transaction import Transaction
from gateway.targets.known import TARGET_KINDS


def unseen(tx: Transaction, name: str) -> list[str]:
    """Each way in which this action could reach the world without the reconciler noticing, in words."""
    if actor := TARGET_KINDS[tx.config.actions[name].target].unseen_actor:
        return [f"what {actor} does: only Signoff's own records are checked"]
    gaps = []
    for mailbox in mailbox_use.mailboxes_of(tx.config, name):
        bookmark = bookmarks.get(tx, bookmarks.of_mailbox(mailbox))
        if tx.config.mailboxes[mailbox].read is None:
            gaps.append(f"what leaves the mailbox {mailbox}: it has no `read`")
        elif bookmark.get("no_folder"):
            gaps.append(f"what leaves the mailbox {mailbox}: its Sent folder is out of reach")
        elif bookmark.get("fault") or "at" not in bookmark:
            gaps.append(f"what leaves the mailbox {mailbox}: {bookmark.get('fault') or 'it has not been read yet'}")
        else:
            gaps += _unseen_despite_sent_folder(mailbox, tx.config.mailboxes[mailbox])
    return gaps


def _unseen_despite_sent_folder(name: str, mailbox: Mailbox) -> Iterator[str]:
    if not sending_provider(mailbox.send).files_sent_itself(mailbox.send):
        yield f"what others send with the SMTP login of the mailbox {name}: its provider is not known to file that"
    if not mailbox.exclusive:
        yield f"mail from the mailbox {name} without Signoff's mark: people share it (see `exclusive`)"
