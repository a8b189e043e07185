"""The tables of the evidence for autonomy, and of the reconciler."""

import sqlalchemy as sa

from gateway.store import tables
from gateway.store.schema import Document, Time, key, metadata, of_request, optional, required

sa.Index(None, tables.judgements.c.action, tables.judgements.c.would_run, tables.judgements.c.at)
sa.Index(None, tables.judgements.c.wrong, tables.judgements.c.at)
sa.Index(None, tables.tallies.c.day)

# Sampled judgements since the last automatic demotion, summed by the limits that they were made under.
evidence = sa.Table(
    "evidence",
    metadata,
    key("action"),
    key("limits_digest"),
    optional("limits", Document),
    required("judged", sa.BigInteger()),
    required("wrong", sa.BigInteger()),
)

# The last automatic one of each action.
demotions = sa.Table(
    "demotions",
    metadata,
    key("action"),
    required("at", Time),
    required("cause"),
)

reviews = sa.Table(
    "reviews",
    metadata,
    of_request(primary_key=True),
    required("action"),
    required("drawn_at", Time),
    optional("answered_at", Time),
    sa.Index(None, "action", "drawn_at"),
    sa.Index(None, "action", "answered_at"),
)

# The last drill of each action under each config.
drills = sa.Table(
    "drills",
    metadata,
    key("action"),
    key("config_digest"),
    required("at", Time),
    required("passed", sa.Boolean()),
)

# Fail-opens. A sent mail that names no request has a row for each action that can use its mailbox.
findings = sa.Table(
    "findings",
    metadata,
    key("id"),
    key("action"),
    required("tenant"),
    optional("request_id", index=True),
    optional("mailbox"),
    optional("message_id"),
    required("cause"),
    required("found_at", Time, index=True),
    optional("resolved_at", Time),
    optional("resolved_by"),
    optional("resolution"),
    sa.Index(None, "resolved_at", "action"),
)

# Requests that the reconciler has checked. It checks one again when `rows_digest` no longer fits.
reconciled = sa.Table(
    "reconciled",
    metadata,
    key("request_id"),
    required("rows_digest"),
    optional("envelope", index=True),  # These two find the request of a sent mail that does not name it.
    optional("thread", index=True),
    optional("filed_as"),  # Which mail in the Sent folder it accounts for: the provider's or a person's,
    optional("own_copy"),  # and the one that Signoff filed.
)

# How far each of the reconciler's passes has come.
bookmarks = sa.Table(
    "bookmarks",
    metadata,
    key("name"),
    required("value", Document),
)

# Silent trials that wait for a person's own answer to their source. `answer` is that mail's id in the Sent folder.
trials = sa.Table(
    "trials",
    metadata,
    of_request(primary_key=True),
    required("thread", index=True),
    required("mailbox"),
    required("at", Time, index=True),
    optional("answer", index=True),
)

# People's first answers in each thread, since one may be sent before the agent has proposed its own.
sent_answers = sa.Table(
    "sent_answers",
    metadata,
    key("thread"),
    required("answer"),
    required("at", Time, index=True),
)
