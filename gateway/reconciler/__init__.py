"""Looks afterwards for anything that ran without authority. It shares no rule with the kernel."""
