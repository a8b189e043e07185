"""Signed statements of where the audit chain stood."""

import sqlalchemy as sa

from gateway.store.schema import Time, key, metadata, required

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    key("seq", sa.BigInteger()),
    key("public_key"),
    required("hash"),
    required("at", Time),
    required("signature"),
)
