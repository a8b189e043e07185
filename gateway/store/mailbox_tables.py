"""How far each consumer has followed a mailbox's folder, and the tokens that open mailboxes."""

import sqlalchemy as sa

from gateway.store.schema import Time, key, metadata, optional, required

cursors = sa.Table(
    "cursors",
    metadata,
    key("consumer"),
    required("cursor"),
    required("passed_over_until", Time),  # Mail received by then was there before the consumer, and is not its.
)

followed_mail = sa.Table(
    "followed_mail",
    metadata,
    key("consumer"),
    key("message_id"),
    required("received_at", Time),
    required("position", sa.Integer()),  # Orders the mails of one second.
    required("again", sa.Boolean()),
    required("tries", sa.Integer()),
    optional("due_at", Time),  # Null once handled.
    optional("digest"),
    sa.Index(None, "consumer", "due_at"),
    sa.Index(None, "consumer", "digest"),
)

refresh_tokens = sa.Table(
    "refresh_tokens",
    metadata,
    key("id"),
    required("taken_until", Time),
    optional("sealed", sa.LargeBinary()),
)
