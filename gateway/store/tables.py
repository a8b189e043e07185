"""The tables of a request's way, from proposal to execution."""

import sqlalchemy as sa

from gateway.store.records import State
from gateway.store.schema import Document, Time, key, metadata, of_request, optional, required

_INT, _BOOL, _BYTES = sa.Integer(), sa.Boolean(), sa.LargeBinary()

requests = sa.Table(
    "requests",
    metadata,
    key("id"),
    required("tenant"),
    required("action"),
    required("requester"),
    required("state"),
    required("version", _INT),
    required("lane"),
    required("idempotency_key"),
    required("fingerprint", index=True),
    required("created_at", Time),
    required("updated_at", Time),
    required("asked", _BOOL),
    required("tries", _INT),
    optional("client_key", unique=True),
    optional("source_key", index=True),
    optional("resource_key", index=True),
    optional("undoes", index=True),
    optional("detail"),
    optional("result", Document),
    optional("decided"),
    optional("open_until", Time, index=True),
    optional("due_at", Time, index=True),
    optional("doubt_since", Time),
    sa.CheckConstraint(sa.column("state").in_([state.value for state in State]), name="state"),
    sa.Index(None, "state", "requester"),
)

versions = sa.Table(
    "versions",
    metadata,
    of_request(primary_key=True),
    key("number", _INT),
    required("hash"),
    required("content", Document),
    required("author"),
    required("makers", Document),
    required("verdict"),
    required("reasons", Document),
    required("would_run", _BOOL),
    required("risk"),
    required("mode"),
    required("page_only", _BOOL),
    required("created_at", Time),
    required("expires_at", Time),
    optional("limits", Document),
    optional("reason"),
    required("signature"),
    sa.Index(None, "author", "created_at"),
)

grants = sa.Table(
    "grants",
    metadata,
    key("id"),
    required("purpose"),
    of_request(nullable=True, index=True),
    optional("version", _INT),
    required("hash"),
    required("person"),
    required("address"),
    required("seat"),
    required("mode"),
    required("expires_at", Time),
    required("code_digest", unique=True),
    required("state"),
    required("wrong_checks", _INT),
    optional("link_ended"),
)

approval_records = sa.Table(
    "approval_records",
    metadata,
    key("id"),
    of_request(index=True),
    required("version", _INT),
    required("hash"),
    required("grant_id"),
    required("person"),
    required("seat"),
    required("answer"),
    required("proof"),
    required("mode"),
    required("at", Time),
    required("facts", Document),
    optional("evidence", _BYTES),
    required("signature"),
    required("follows", server_default=""),
    sa.UniqueConstraint("grant_id", "answer", "follows"),
)

executions = sa.Table(
    "executions",
    metadata,
    of_request(primary_key=True),
    key("attempt", _INT),
    required("version", _INT),
    required("hash"),
    required("mode"),
    required("authority"),
    required("record_ids", Document),
    required("started_at", Time, index=True),
    optional("ended_at", Time),
    optional("outcome"),
    optional("reference", index=True),
    optional("detail"),
)

# What counts against the `auto` limits. Stages: trial (would have run), reserved (at the verdict), claimed.
usage = sa.Table(
    "usage",
    metadata,
    of_request(primary_key=True),
    key("stage"),
    required("action"),
    required("at", Time),
    required("amounts", Document),
    sa.Index(None, "action", "stage", "at"),
)

# Proposals by requester and hour: the history that a burst is measured against.
activity = sa.Table(
    "activity",
    metadata,
    key("requester"),
    key("hour", _INT),
    required("count", _INT),
)

notices = sa.Table(
    "notices",
    metadata,
    key("id"),
    required("kind"),
    required("topic"),
    required("recipient"),
    required("lane"),
    of_request(nullable=True, index=True),
    optional("version", _INT),
    optional("grant_id", index=True),
    required("facts", Document),
    required("created_at", Time),
    required("state"),
    required("tries", _INT),
    optional("due_at", Time, index=True),
    optional("fingerprint", _BYTES),
    sa.Index(None, "recipient", "kind", "created_at"),
)

timers = sa.Table(
    "timers",
    metadata,
    of_request(primary_key=True),
    key("kind"),
    required("version", _INT),
    required("due_at", Time, index=True),
)

# What the approver is shown of a source message; `shown` is sealed, and erased when its retention ends.
sources = sa.Table(
    "sources",
    metadata,
    of_request(primary_key=True),
    required("created_at", Time, index=True),
    optional("shown", _BYTES),
)

attachments = sa.Table(
    "attachments",
    metadata,
    of_request(primary_key=True),
    key("sha256"),
    required("sealed", _BYTES),
)

# What each agent has read, as keyed hashes: enough to notice one correspondent's text on its way to another.
readings = sa.Table(
    "readings",
    metadata,
    key("agent"),
    key("trace"),
    key("correspondent"),
    required("at", Time, index=True),
)

# A person's word on whether a version was right. Kinds: asked, review, reported, complaint (which is no sample).
judgements = sa.Table(
    "judgements",
    metadata,
    of_request(primary_key=True),
    required("version", _INT),
    required("tenant"),
    required("action"),
    required("kind"),
    required("would_run", _BOOL),
    required("wrong", _BOOL),
    required("judge"),
    required("at", Time),
    optional("limits", Document),
    optional("note"),
    optional("instead", Document),
    sa.Index(None, "action", "at"),
)

passkeys = sa.Table(
    "passkeys",
    metadata,
    key("id"),
    required("person", index=True),
    required("address"),
    required("public_key", _BYTES),
    required("sign_count", sa.BigInteger()),
    required("created_at", Time),
    required("signature"),
)

# Standing text. A row with `confirmed_once_on`, a request's id, waits for a second confirmation.
known_signatures = sa.Table(
    "known_signatures",
    metadata,
    key("person"),
    key("digest"),
    required("text"),
    required("learned_at", Time),
    optional("confirmed_once_on"),
)

# Authenticated replies that have been dealt with, so that a second delivery of one does nothing.
handled_mail = sa.Table(
    "handled_mail",
    metadata,
    key("grant_id"),
    key("digest"),
    required("at", Time),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    key("id"),
    required("kind"),
    required("holder"),
    required("digest", unique=True),
    required("networks", Document),
    required("created_at", Time),
    optional("expires_at", Time),
    optional("revoked_at", Time),
)

modes = sa.Table(
    "modes",
    metadata,
    key("action"),
    required("mode"),
    required("changed_at", Time),
    optional("limits", Document),
)

pauses = sa.Table(
    "pauses",
    metadata,
    key("scope"),
    required("reason"),
    required("since", Time),
)

# Counts by UTC day, written with the change that they count, so that measures cost the same on any history.
tallies = sa.Table(
    "tallies",
    metadata,
    key("tenant"),
    key("action"),
    key("name"),
    key("day", _INT),
    required("count", sa.BigInteger()),
)

audit = sa.Table(
    "audit",
    metadata,
    key("seq", sa.BigInteger().with_variant(_INT, "sqlite")),
    required("at", Time),
    required("event"),
    required("actor"),
    optional("tenant"),
    optional("request_id", index=True),
    required("data"),
    required("hash"),
    optional("seal"),
    sa.Index(None, "event", "seq"),
)
