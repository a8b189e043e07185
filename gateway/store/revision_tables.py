"""What finds a request again by a payload that it was revised to."""

import sqlalchemy as sa

from gateway.store.schema import key, metadata, of_request

revisions = sa.Table("revisions", metadata, key("fingerprint"), of_request(primary_key=True))
