"""Which server secrets the stored data depends on."""

import sqlalchemy as sa

from gateway.store.schema import Time, key, metadata, required

secrets_in_use = sa.Table("secrets_in_use", metadata, key("fingerprint"), required("since", Time))
