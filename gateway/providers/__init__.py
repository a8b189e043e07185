"""The ways to a mailbox or a target, built from the config."""
