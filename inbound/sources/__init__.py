"""Fetches mail from mailboxes, and takes it in over SMTP."""
