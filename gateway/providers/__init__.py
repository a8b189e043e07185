"""How Signoff reaches mailboxes and targets.

Each way has one module: `smtp`, `imap`, `maildir`, `graph`, `mailera` and `webhook`. `interface` says what such a
module provides, and `connections` finds the right one for the config. `vendors` holds what Google, Microsoft and
Fastmail document about themselves.
"""
