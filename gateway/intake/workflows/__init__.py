"""Workflows, which turn arriving mail into proposals."""
