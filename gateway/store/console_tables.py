"""Who may enter the console, and the indexes that its search walks."""

import sqlalchemy as sa

from gateway.store.schema import Time, key, metadata, optional, required
from gateway.store.tables import requests

sa.Index(None, requests.c.tenant, requests.c.id)
sa.Index(None, requests.c.tenant, requests.c.state, requests.c.id)
sa.Index(None, requests.c.tenant, requests.c.action, requests.c.id)

# Unspent sign-in links and open sessions. Kinds: link, session.
console_tokens = sa.Table(
    "console_tokens",
    metadata,
    key("digest"),
    required("kind"),
    required("person", index=True),
    optional("passkey_id"),
    required("expires_at", Time, index=True),
    required("signature"),
)
