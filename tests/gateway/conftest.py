from tests.support.mailboxes import box, connect, dovecot, graph, mailera_api, mailera_tools, sign_in, smtp

__all__ = ["box", "connect", "dovecot", "graph", "mailera_api", "mailera_tools", "sign_in", "smtp"]
