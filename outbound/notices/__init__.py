"""The gateway's own mails."""
