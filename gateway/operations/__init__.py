"""Running Signoff: listeners, logs, secrets, backups, the first config and its diagnosis."""
