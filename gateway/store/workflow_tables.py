"""What workflows keep. Raw mail and the model's answers are sealed, and each is erased after its own period."""

import sqlalchemy as sa

from gateway.store.schema import Time, key, metadata, of_request, optional, required

# One row for each mail that a workflow took up. It holds no content, and stays so that the mail never counts twice.
workflow_runs = sa.Table(
    "workflow_runs",
    metadata,
    key("id"),
    required("workflow"),
    required("message_id"),
    required("created_at", Time),
    optional("outcome"),  # proposed, held or duplicate; null until there is one
    of_request(nullable=True, index=True),
    sa.Index(None, "workflow", "created_at"),
)


def _sealed(name: str) -> sa.Table:
    kept = (required("workflow"), required("created_at", Time), required("sealed", sa.LargeBinary()))
    return sa.Table(name, metadata, key("run_id"), *kept, sa.Index(None, "workflow", "created_at"))


workflow_mail = _sealed("workflow_mail")
workflow_extractions = _sealed("workflow_extractions")
