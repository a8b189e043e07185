"""Requests, versions, grants, decisions and timers."""
