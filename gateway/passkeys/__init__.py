"""Passkeys: how a person adds one, approves with it, and signs in to the console with it."""
