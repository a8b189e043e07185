"""Workflows: one mailbox, one kind of mail, one action, one owner."""

from gateway.config.values import Closed, Name


class Workflow(Closed):
    mailbox: Name
    action: Name
    owner: Name
