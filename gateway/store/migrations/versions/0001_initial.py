"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "activity",
        sa.Column("requester", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("hour", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("requester", "hour", name=op.f("pk_activity")),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("networks", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("revoked_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_api_keys")),
        sa.UniqueConstraint("digest", name=op.f("uq_api_keys_digest")),
    )
    op.create_table(
        "audit",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("data", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("seal", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("seq", name=op.f("pk_audit")),
    )
    op.create_index(op.f("ix_audit_event_seq"), "audit", ["event", "seq"], unique=False)
    op.create_index(op.f("ix_audit_request_id"), "audit", ["request_id"], unique=False)
    op.create_table(
        "bookmarks",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("value", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_bookmarks")),
    )
    op.create_table(
        "checkpoints",
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("public_key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq", "public_key", name=op.f("pk_checkpoints")),
    )
    op.create_table(
        "console_tokens",
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("passkey_id", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_console_tokens")),
    )
    op.create_index(op.f("ix_console_tokens_expires_at"), "console_tokens", ["expires_at"], unique=False)
    op.create_index(op.f("ix_console_tokens_person"), "console_tokens", ["person"], unique=False)
    op.create_table(
        "cursors",
        sa.Column("consumer", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("cursor", sa.Text(), nullable=False),
        sa.Column("passed_over_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("consumer", name=op.f("pk_cursors")),
    )
    op.create_table(
        "demotions",
        sa.Column("action", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("action", name=op.f("pk_demotions")),
    )
    op.create_table(
        "drills",
        sa.Column("action", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("config_digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("action", "config_digest", name=op.f("pk_drills")),
    )
    op.create_table(
        "enrolments",
        sa.Column("person", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("grant_id", sa.Text(), nullable=False),
        sa.Column("finding", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("person", name=op.f("pk_enrolments")),
    )
    op.create_table(
        "evidence",
        sa.Column("action", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("limits_digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("limits", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("judged", sa.BigInteger(), nullable=False),
        sa.Column("wrong", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("action", "limits_digest", name=op.f("pk_evidence")),
    )
    op.create_table(
        "findings",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("action", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("mailbox", sa.Text(), nullable=True),
        sa.Column("message_id", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("found_at", sa.Double(), nullable=False),
        sa.Column("resolved_at", sa.Double(), nullable=True),
        sa.Column("resolved_by", sa.Text(), nullable=True),
        sa.Column("resolution", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", "action", name=op.f("pk_findings")),
    )
    op.create_index(op.f("ix_findings_found_at"), "findings", ["found_at"], unique=False)
    op.create_index(op.f("ix_findings_request_id"), "findings", ["request_id"], unique=False)
    op.create_index(op.f("ix_findings_resolved_at_action"), "findings", ["resolved_at", "action"], unique=False)
    op.create_table(
        "followed_mail",
        sa.Column("consumer", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("message_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("again", sa.Boolean(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("consumer", "message_id", name=op.f("pk_followed_mail")),
    )
    op.create_index(op.f("ix_followed_mail_consumer_digest"), "followed_mail", ["consumer", "digest"], unique=False)
    op.create_index(
        op.f("ix_followed_mail_consumer_due_at_received_at"),
        "followed_mail",
        ["consumer", "due_at", "received_at"],
        unique=False,
    )
    op.create_table(
        "handled_mail",
        sa.Column("grant_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("grant_id", "digest", name=op.f("pk_handled_mail")),
    )
    op.create_index("ix_handled_mail_at", "handled_mail", ["at"], unique=False)
    op.create_table(
        "known_signatures",
        sa.Column("person", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("learned_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("person", "digest", name=op.f("pk_known_signatures")),
    )
    op.create_table(
        "modes",
        sa.Column("action", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("limits", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("action", name=op.f("pk_modes")),
    )
    op.create_table(
        "passkey_invitations",
        sa.Column("person", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("grant_id", sa.Text(), nullable=False),
        sa.Column("passkey_id", sa.Text(), nullable=True),
        sa.Column("public_key", sa.LargeBinary(), nullable=True),
        sa.Column("sign_count", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("person", name=op.f("pk_passkey_invitations")),
    )
    op.create_table(
        "passkeys",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("public_key", sa.LargeBinary(), nullable=False),
        sa.Column("sign_count", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_passkeys")),
    )
    op.create_index(op.f("ix_passkeys_person"), "passkeys", ["person"], unique=False)
    op.create_table(
        "pauses",
        sa.Column("scope", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("scope", name=op.f("pk_pauses")),
    )
    op.create_table(
        "readings",
        sa.Column("agent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("trace", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("correspondent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "trace", "correspondent", name=op.f("pk_readings")),
    )
    op.create_index(op.f("ix_readings_at"), "readings", ["at"], unique=False)
    op.create_table(
        "reconciled",
        sa.Column("request_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("rows_digest", sa.Text(), nullable=False),
        sa.Column("envelope", sa.Text(), nullable=True),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("filed_as", sa.Text(), nullable=True),
        sa.Column("own_copy", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("request_id", name=op.f("pk_reconciled")),
    )
    op.create_index(op.f("ix_reconciled_envelope"), "reconciled", ["envelope"], unique=False)
    op.create_index(op.f("ix_reconciled_thread"), "reconciled", ["thread"], unique=False)
    op.create_table(
        "refresh_tokens",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("taken_until", sa.Double(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_refresh_tokens")),
    )
    op.create_table(
        "refused_replies",
        sa.Column("grant_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("audited", sa.Integer(), nullable=False),
        sa.Column("alerted", sa.Boolean(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("grant_id", name=op.f("pk_refused_replies")),
    )
    op.create_index(op.f("ix_refused_replies_at"), "refused_replies", ["at"], unique=False)
    op.create_table(
        "requests",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("requester", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("asked", sa.Boolean(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("client_key", sa.Text(), nullable=True),
        sa.Column("source_key", sa.Text(), nullable=True),
        sa.Column("resource_key", sa.Text(), nullable=True),
        sa.Column("undoes", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("decided", sa.Text(), nullable=True),
        sa.Column("open_until", sa.Double(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("doubt_since", sa.Double(), nullable=True),
        sa.CheckConstraint(
            "state IN ('pending', 'manual', 'approved', 'executing', 'succeeded', 'drafted', 'shadowed', 'failed', 'unknown', 'rejected', 'denied', 'expired', 'cancelled')",
            name=op.f("ck_requests_state"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_requests")),
        sa.UniqueConstraint("client_key", name=op.f("uq_requests_client_key")),
    )
    op.create_index(op.f("ix_requests_due_at"), "requests", ["due_at"], unique=False)
    op.create_index(op.f("ix_requests_fingerprint"), "requests", ["fingerprint"], unique=False)
    op.create_index(op.f("ix_requests_open_until"), "requests", ["open_until"], unique=False)
    op.create_index(op.f("ix_requests_resource_key"), "requests", ["resource_key"], unique=False)
    op.create_index(op.f("ix_requests_source_key"), "requests", ["source_key"], unique=False)
    op.create_index(op.f("ix_requests_state_requester"), "requests", ["state", "requester"], unique=False)
    op.create_index(op.f("ix_requests_tenant_action_id"), "requests", ["tenant", "action", "id"], unique=False)
    op.create_index(op.f("ix_requests_tenant_id"), "requests", ["tenant", "id"], unique=False)
    op.create_index(op.f("ix_requests_tenant_state_id"), "requests", ["tenant", "state", "id"], unique=False)
    op.create_index(op.f("ix_requests_undoes"), "requests", ["undoes"], unique=False)
    op.create_table(
        "secrets_in_use",
        sa.Column("fingerprint", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("fingerprint", name=op.f("pk_secrets_in_use")),
    )
    op.create_table(
        "sent_answers",
        sa.Column("thread", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("thread", name=op.f("pk_sent_answers")),
    )
    op.create_index(op.f("ix_sent_answers_at"), "sent_answers", ["at"], unique=False)
    op.create_table(
        "spent_challenges",
        sa.Column("nonce", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("nonce", name=op.f("pk_spent_challenges")),
    )
    op.create_index(op.f("ix_spent_challenges_expires_at"), "spent_challenges", ["expires_at"], unique=False)
    op.create_table(
        "tallies",
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("action", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "action", "name", "day", name=op.f("pk_tallies")),
    )
    op.create_index(op.f("ix_tallies_day"), "tallies", ["day"], unique=False)
    op.create_table(
        "workflow_extractions",
        sa.Column("run_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", name=op.f("pk_workflow_extractions")),
    )
    op.create_index(
        op.f("ix_workflow_extractions_workflow_created_at"),
        "workflow_extractions",
        ["workflow", "created_at"],
        unique=False,
    )
    op.create_table(
        "workflow_mail",
        sa.Column("run_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", name=op.f("pk_workflow_mail")),
    )
    op.create_index(
        op.f("ix_workflow_mail_workflow_created_at"), "workflow_mail", ["workflow", "created_at"], unique=False
    )
    op.create_table(
        "approval_records",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("grant_id", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("seat", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("proof", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("facts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("evidence", sa.LargeBinary(), nullable=True),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_approval_records_request_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_approval_records")),
        sa.UniqueConstraint("grant_id", "answer", name=op.f("uq_approval_records_grant_id_answer")),
    )
    op.create_index(op.f("ix_approval_records_request_id"), "approval_records", ["request_id"], unique=False)
    op.create_table(
        "attachments",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_attachments_request_id")),
        sa.PrimaryKeyConstraint("request_id", "sha256", name=op.f("pk_attachments")),
    )
    op.create_table(
        "executions",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("authority", sa.Text(), nullable=False),
        sa.Column("record_ids", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("reference", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_executions_request_id")),
        sa.PrimaryKeyConstraint("request_id", "attempt", name=op.f("pk_executions")),
    )
    op.create_index(op.f("ix_executions_reference"), "executions", ["reference"], unique=False)
    op.create_index(op.f("ix_executions_started_at"), "executions", ["started_at"], unique=False)
    op.create_table(
        "grants",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("seat", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("code_digest", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("wrong_checks", sa.Integer(), nullable=False),
        sa.Column("link_ended", sa.Text(), nullable=True),
        sa.Column("unclear_tail", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_grants_request_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_grants")),
        sa.UniqueConstraint("code_digest", name=op.f("uq_grants_code_digest")),
    )
    op.create_index(op.f("ix_grants_request_id"), "grants", ["request_id"], unique=False)
    op.create_table(
        "judgements",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("would_run", sa.Boolean(), nullable=False),
        sa.Column("wrong", sa.Boolean(), nullable=False),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("limits", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("instead", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_judgements_request_id")),
        sa.PrimaryKeyConstraint("request_id", name=op.f("pk_judgements")),
    )
    op.create_index(op.f("ix_judgements_action_at"), "judgements", ["action", "at"], unique=False)
    op.create_index(
        op.f("ix_judgements_action_would_run_at"), "judgements", ["action", "would_run", "at"], unique=False
    )
    op.create_index(op.f("ix_judgements_wrong_at"), "judgements", ["wrong", "at"], unique=False)
    op.create_table(
        "notices",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("grant_id", sa.Text(), nullable=True),
        sa.Column("facts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_notices_request_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notices")),
    )
    op.create_index(op.f("ix_notices_due_at"), "notices", ["due_at"], unique=False)
    op.create_index(op.f("ix_notices_grant_id"), "notices", ["grant_id"], unique=False)
    op.create_index(
        op.f("ix_notices_recipient_kind_created_at"), "notices", ["recipient", "kind", "created_at"], unique=False
    )
    op.create_index(op.f("ix_notices_request_id"), "notices", ["request_id"], unique=False)
    op.create_index(
        "ix_notices_with_text",
        "notices",
        ["created_at"],
        unique=False,
        sqlite_where=sa.text("fingerprint IS NOT NULL"),
        postgresql_where=sa.text("fingerprint IS NOT NULL"),
    )
    op.create_table(
        "reviews",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("drawn_at", sa.Double(), nullable=False),
        sa.Column("answered_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_reviews_request_id")),
        sa.PrimaryKeyConstraint("request_id", name=op.f("pk_reviews")),
    )
    op.create_index(op.f("ix_reviews_action_answered_at"), "reviews", ["action", "answered_at"], unique=False)
    op.create_index(op.f("ix_reviews_action_drawn_at"), "reviews", ["action", "drawn_at"], unique=False)
    op.create_table(
        "revisions",
        sa.Column("fingerprint", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_revisions_request_id")),
        sa.PrimaryKeyConstraint("fingerprint", "request_id", name=op.f("pk_revisions")),
    )
    op.create_table(
        "sources",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("shown", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_sources_request_id")),
        sa.PrimaryKeyConstraint("request_id", name=op.f("pk_sources")),
    )
    op.create_index(op.f("ix_sources_created_at"), "sources", ["created_at"], unique=False)
    op.create_table(
        "timers",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_timers_request_id")),
        sa.PrimaryKeyConstraint("request_id", "kind", name=op.f("pk_timers")),
    )
    op.create_index(op.f("ix_timers_due_at"), "timers", ["due_at"], unique=False)
    op.create_table(
        "trials",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=False),
        sa.Column("mailbox", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_trials_request_id")),
        sa.PrimaryKeyConstraint("request_id", name=op.f("pk_trials")),
    )
    op.create_index(op.f("ix_trials_answer"), "trials", ["answer"], unique=False)
    op.create_index(op.f("ix_trials_at"), "trials", ["at"], unique=False)
    op.create_index(op.f("ix_trials_thread"), "trials", ["thread"], unique=False)
    op.create_table(
        "unfiled_mail",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("mailbox", sa.Text(), nullable=False),
        sa.Column("sent_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_unfiled_mail_request_id")),
        sa.PrimaryKeyConstraint("request_id", name=op.f("pk_unfiled_mail")),
    )
    op.create_index(op.f("ix_unfiled_mail_due_at"), "unfiled_mail", ["due_at"], unique=False)
    op.create_table(
        "usage",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("amounts", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_usage_request_id")),
        sa.PrimaryKeyConstraint("request_id", "stage", name=op.f("pk_usage")),
    )
    op.create_index(op.f("ix_usage_action_stage_at"), "usage", ["action", "stage", "at"], unique=False)
    op.create_table(
        "versions",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("makers", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("reasons", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("would_run", sa.Boolean(), nullable=False),
        sa.Column("risk", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("page_only", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("limits", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_versions_request_id")),
        sa.PrimaryKeyConstraint("request_id", "number", name=op.f("pk_versions")),
    )
    op.create_index(op.f("ix_versions_author_created_at"), "versions", ["author", "created_at"], unique=False)
    op.create_table(
        "workflow_runs",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f("fk_workflow_runs_request_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_workflow_runs")),
    )
    op.create_index(op.f("ix_workflow_runs_request_id"), "workflow_runs", ["request_id"], unique=False)
    op.create_index(
        op.f("ix_workflow_runs_workflow_created_at"), "workflow_runs", ["workflow", "created_at"], unique=False
    )
