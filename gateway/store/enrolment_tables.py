"""How each person's last `signoff enrol` went."""

import sqlalchemy as sa

from gateway.store.schema import Document, key, metadata, optional, required

enrolments = sa.Table(
    "enrolments",
    metadata,
    key("person"),
    required("grant_id"),
    optional("finding", Document),  # Of the latest reply: see gateway.replies.enrolment.Finding.
)
