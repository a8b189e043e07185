"""The receiving server whose Authentication-Results a mailbox believes."""

from gateway.config.values import Closed, Domain


class Trust(Closed):
    server: Domain
