"""Follows mailboxes, authenticates their mail, and cuts it down to what agents may see."""
