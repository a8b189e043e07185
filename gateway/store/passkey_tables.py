"""What enrolment and sign-in keep beside the passkeys themselves."""

import sqlalchemy as sa

from gateway.store.schema import Time, key, metadata, optional, required

# A person's one open invitation, with the passkey last created under it, which waits for a verified reply.
passkey_invitations = sa.Table(
    "passkey_invitations",
    metadata,
    key("person"),
    required("grant_id"),
    optional("passkey_id"),
    optional("public_key", sa.LargeBinary()),
    optional("sign_count", sa.BigInteger()),
)

# Sign-in challenges that have been answered, until they would have expired anyway.
spent_challenges = sa.Table(
    "spent_challenges",
    metadata,
    key("nonce"),
    required("expires_at", Time, index=True),
)
