"""Turns untrusted mail into checked facts. Nothing here has a database, or credentials to send with."""
