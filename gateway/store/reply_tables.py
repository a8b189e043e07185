"""What is kept about replies that did not count."""

import sqlalchemy as sa

from gateway.store.schema import key, metadata, required

# Mails with a grant's code that were refused: how many are in the audit log, and whether its holder has been told.
refused_replies = sa.Table(
    "refused_replies",
    metadata,
    key("grant_id"),
    required("audited", sa.Integer()),
    required("alerted", sa.Boolean()),
)
