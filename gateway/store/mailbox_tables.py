"""How far each consumer has followed a folder, what waits to be filed, and the tokens that open mailboxes."""

import sqlalchemy as sa

from gateway.store.schema import Time, key, metadata, of_request, optional, required

cursors = sa.Table(
    "cursors",
    metadata,
    key("consumer"),
    required("cursor"),
    required("passed_over_until", Time),  # Mail received by then was there before the consumer, or is done with.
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
    sa.Index(None, "consumer", "due_at", "received_at"),
    sa.Index(None, "consumer", "digest"),
)

# Mail that has left, and whose copy is not yet in the Sent folder.
unfiled_mail = sa.Table(
    "unfiled_mail",
    metadata,
    of_request(primary_key=True),
    required("mailbox"),
    required("sent_at", Time),
    required("due_at", Time, index=True),
)

refresh_tokens = sa.Table(
    "refresh_tokens",
    metadata,
    key("id"),
    required("taken_until", Time),
    optional("sealed", sa.LargeBinary()),
)
