"""What is kept about replies that did not count."""

import sqlalchemy as sa

from gateway.store import tables
from gateway.store.schema import Time, key, metadata, required

# Mails with a grant's code that were refused: how many are in the audit log, and whether its holder has been told.
refused_replies = sa.Table(
    "refused_replies",
    metadata,
    key("grant_id"),
    required("audited", sa.Integer()),
    required("alerted", sa.Boolean()),
    required("at", Time, index=True),
)

# For forgetting old rows without a scan.
sa.Index("ix_handled_mail_at", tables.handled_mail.c.at)
_has_text = tables.notices.c.fingerprint.is_not(None)
sa.Index("ix_notices_with_text", tables.notices.c.created_at, sqlite_where=_has_text, postgresql_where=_has_text)
