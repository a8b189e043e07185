"""Which mailboxes an action can send from, and what of its effects the reconciler cannot see from outside."""

from collections.abc import Iterator

from gateway.config.mailboxes import Mailbox
from gateway.config.root import Config
from gateway.policy.case import requester_of
from gateway.providers.connections import sending_provider
from gateway.reconciler import bookmarks
from gateway.store.transaction import Transaction
from gateway.targets.known import TARGET_KINDS


def mailboxes_of(config: Config, name: str) -> list[str]:
    action = config.actions[name]
    ids = [f"agent:{agent}" for agent in config.agents]
    ids += [f"workflow:{key}" for key, workflow in config.workflows.items() if workflow.action == name]
    requesters = [each for each in (requester_of(config, key) for key in ids) if each.may_request(action)]
    return (
        sorted({mailbox for each in requesters for mailbox in each.mailboxes})
        if TARGET_KINDS[action.target].sends_mail
        else []
    )


def actions_of(config: Config, mailbox: str) -> list[str]:
    return [name for name in config.actions if mailbox in mailboxes_of(config, name)]


def unseen(tx: Transaction, name: str) -> list[str]:
    if doer := TARGET_KINDS[tx.config.actions[name].target].unseen_actor:
        return [f"what {doer} does: only Signoff's own records are checked"]
    gaps = []
    for mailbox in mailboxes_of(tx.config, name):
        bookmark = bookmarks.get(tx, bookmarks.of_mailbox(mailbox))
        if tx.config.mailboxes[mailbox].read is None:
            gaps.append(f"what leaves the mailbox {mailbox}: it has no `read`")
        elif bookmark.get("no_folder"):
            gaps.append(f"what leaves the mailbox {mailbox}: its Sent folder is out of reach")
        elif bookmark.get("fault") or "at" not in bookmark:
            gaps.append(f"what leaves the mailbox {mailbox}: {bookmark.get('fault') or 'it has not been read yet'}")
        else:
            gaps += _past_the_sent_folder(mailbox, tx.config.mailboxes[mailbox])
    return gaps


def _past_the_sent_folder(name: str, mailbox: Mailbox) -> Iterator[str]:
    if not sending_provider(mailbox.send).files_sent_itself(mailbox.send):
        yield f"what others send with the SMTP login of the mailbox {name}: its provider is not known to file that"
    if not mailbox.exclusive:
        yield f"mail from the mailbox {name} without Signoff's mark: people share it (see `exclusive`)"
